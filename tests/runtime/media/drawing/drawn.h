// What the tests of drawing share.
#pragma once

#include <ocellus/media/drawing.h>

#include "graph/base/tensors.h"
#include "runtime/import/frames.h"
#include "tests/support/testing.h"

namespace ocellus::testing {

using Rgb = std::array<int, 3>;

constexpr int kGround = 100;
constexpr Rgb kGroundRgb = {kGround, kGround, kGround};
/// Of class 0, as docs/video.md gives it.
constexpr Rgb kPersonBlue = {0, 80, 255};

/// Every byte of its frame is kGround. It has an empty list of detections.
inline media::Result blank_result(int64_t width, int64_t height, FrameSource source = {}) {
  media::Result result;
  result.frame.source = source;
  for (const Shape& shape : plane_shapes(source.format, {width, height})) {
    const NewTensor plane = allocate(DataType::U8, shape);
    std::fill_n(plane.as<std::uint8_t>(), plane.tensor.size(), kGround);
    result.frame.planes.push_back(plane.tensor);
  }
  result.detections.emplace();
  return result;
}

inline media::Detected& add_found(media::Result& result, const std::array<double, 4>& box,
                                  const std::string& label = "a", int64_t index = 0) {
  return result.detections->emplace_back(media::Detected{{index, label, 0.5}, box});
}

inline int level_at(const TensorView& plane, int64_t x, int64_t y, int channel = 0) {
  const Shape& shape = plane.shape();
  return static_cast<const std::uint8_t*>(plane.data())[(y * shape[2] + x) * shape[3] + channel];
}

inline Rgb rgb_at(const media::Frame& frame, int64_t x, int64_t y) {
  const TensorView& plane = frame.planes[0];
  return {level_at(plane, x, y, 0), level_at(plane, x, y, 1), level_at(plane, x, y, 2)};
}

/// Some pixels of an RGB frame. The sides are those of the first and the last pixel.
struct Blot {
  int count = 0;
  int left = 1 << 30;
  int top = 1 << 30;
  int right = -1;
  int bottom = -1;
};

/// The pixels within x0, y0, x1, y1 that have this colour.
inline Blot blot_of(const media::Frame& frame, const Rgb& colour,
                    std::array<int, 4> within = {0, 0, 1 << 30, 1 << 30}) {
  const FrameSize size = frame.size();
  Blot blot;
  for (int y = within[1]; y < within[3] && y < size.height; ++y) {
    for (int x = within[0]; x < within[2] && x < size.width; ++x) {
      if (level_at(frame.planes[0], x, y) != colour[0] || rgb_at(frame, x, y) != colour) continue;
      blot = {blot.count + 1, std::min(blot.left, x), std::min(blot.top, y),
              std::max(blot.right, x), y};
    }
  }
  return blot;
}

inline bool same_pixels(const media::Frame& a, const media::Frame& b) {
  return std::ranges::equal(a.planes, b.planes, identical);
}

}  // namespace ocellus::testing
