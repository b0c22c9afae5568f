#include "runtime/media/drawing/canvas.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"
#include "graph/base/system/pages.h"
#include "runtime/import/frames.h"
#include "runtime/media/pictures/planes.h"
#include "runtime/media/pictures/rgb.h"

namespace ocellus::media {
namespace {

/// Leaves an int room for places beside the frame.
constexpr int64_t kLongestCanvasSide = 1 << 24;

/// Moves `count` pixels towards `levels`, each by its `coverage(i)` of 255.
template <size_t kChannels, class Coverage>
void blend(std::uint8_t* __restrict pixels, int count, std::array<std::uint8_t, kChannels> levels,
           Coverage coverage) {
  for (int i = 0; i < count; ++i, pixels += kChannels) {
    const auto part = static_cast<std::uint8_t>(coverage(i));
    const auto rest = static_cast<std::uint8_t>(255 - part);
#pragma GCC unroll 3
    for (size_t channel = 0; channel < kChannels; ++channel) {
      // 16 bits hold it, and make the vectors twice as wide.
      const auto sum =
          static_cast<std::uint16_t>(pixels[channel] * rest + levels[channel] * part + 127);
      pixels[channel] = static_cast<std::uint8_t>(sum / 255);
    }
  }
}

void check_drawable(const Frame& frame) {
  check_planes(frame);
  if (const auto [width, height] = frame.size(); std::max(width, height) > kLongestCanvasSide)
    fail(ErrorCode::InvalidInput, "cannot draw on the frame: it is {}x{}", width, height);
}

}  // namespace

Rectangle Rectangle::within(const Rectangle& other) const {
  return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
          std::min(bottom, other.bottom)};
}

void append_runs(Spans& spans, int y, int left, std::span<const std::uint8_t> coverages) {
  const int count = static_cast<int>(coverages.size());
  for (int first = 0, end = 0; first < count; first = end) {
    while (end < count && coverages[end] == coverages[first]) ++end;
    if (coverages[first] != 0) spans.push_back({y, left + first, left + end, coverages[first]});
  }
}

Canvas::Canvas(const Frame& frame) : frame_(frame) {
  check_drawable(frame);
  bounds_ = {0, 0, static_cast<int>(frame.size().width), static_cast<int>(frame.size().height)};
  sums_.resize((bounds_.right + 1) / 2);
  frame_.planes.clear();
  frame_.memory.reset();
  if (frame.source.format == PixelFormat::Grey) {
    frame_.source = {};
    add_plane(rgb_pixels(frame));
  } else if (frame.source.format >= PixelFormat::Yuyv) {
    unpack_yuv(frame.planes[0]);
  } else {
    for (const TensorView& plane : frame.planes) {
      add_plane(allocate(DataType::U8, plane.shape()));
      copy_densely(plane, reinterpret_cast<std::byte*>(planes_.back()));
    }
  }
  // A caller may keep only `memory`, and the planes' addresses.
  frame_.memory = std::make_shared<std::vector<TensorView>>(frame_.planes);
}

void Canvas::add_plane(const NewTensor& plane) {
  prefer_large_pages(plane.data, plane.tensor.size());
  frame_.planes.push_back(plane.tensor);
  planes_.push_back(plane.as<std::uint8_t>());
}

void Canvas::unpack_yuv(const TensorView& plane) {
  const int64_t width = bounds_.right;
  const int64_t height = bounds_.bottom;
  const int luma = frame_.source.format == PixelFormat::Yuyv ? 0 : 1;
  frame_.source.format = PixelFormat::I420;
  for (const Shape& shape : plane_shapes(PixelFormat::I420, {width, height}))
    add_plane(allocate(DataType::U8, shape));
  const Tensor dense(plane);
  const std::uint8_t* packed = dense.values<std::uint8_t>().data();
  std::uint8_t* to = planes_[0];
  for (int64_t i = 0; i < width * height; ++i) to[i] = packed[2 * i + luma];
  for (const int which : {0, 1}) {
    to = planes_[1 + which];
    for (int64_t y = 0; y < height; y += 2) {
      const std::uint8_t* upper = packed + 2 * width * y + 2 * which + 1 - luma;
      const std::uint8_t* lower = y + 1 < height ? upper + 2 * width : upper;
      for (int64_t x = 0; x < width / 2; ++x)
        *to++ = static_cast<std::uint8_t>((upper[4 * x] + lower[4 * x] + 1) / 2);
    }
  }
}

void Canvas::paint(std::span<const Span> spans, const Colour& colour, int x, int y) {
  visible_.clear();
  for (const Span& span : spans) {
    const Span moved{span.y + y, std::max(span.left + x, 0),
                     std::min(span.right + x, bounds_.right), span.coverage};
    if (moved.y >= 0 && moved.y < bounds_.bottom && moved.left < moved.right)
      visible_.push_back(moved);
  }
  if (frame_.source.format == PixelFormat::Rgb) return paint_packed(colour);
  if (frame_.source.format == PixelFormat::Bgr)
    return paint_packed({colour[2], colour[1], colour[0]});
  const Levels yuv = yuv_of(colour, frame_.source);
  for (const Span& span : visible_) {
    blend(planes_[0] + int64_t{span.y} * bounds_.right + span.left, span.right - span.left,
          std::array{yuv[0]}, [part = span.coverage](int) { return part; });
  }
  for (auto first = visible_.begin(), end = first; first != visible_.end(); first = end) {
    while (end != visible_.end() && end->y / 2 == first->y / 2) ++end;
    paint_chroma({first, end}, yuv);
  }
}

void Canvas::paint_packed(const Levels& levels) {
  // Three channels fill whole vectors only when many pixels are taken as one.
  constexpr int kGroup = 16;
  std::array<std::uint8_t, 3 * kGroup> group{};
  for (size_t i = 0; i < group.size(); ++i) group[i] = levels[i % 3];
  for (const Span& span : visible_) {
    std::uint8_t* const pixels = planes_[0] + 3 * (int64_t{span.y} * bounds_.right + span.left);
    const int count = span.right - span.left;
    const auto evenly = [part = span.coverage](int) { return part; };
    blend(pixels, count / kGroup, group, evenly);
    blend(pixels + count / kGroup * group.size(), count % kGroup, levels, evenly);
  }
}

void Canvas::paint_chroma(std::span<const Span> spans, const Levels& yuv) {
  std::uint16_t* const sums = sums_.data();
  for (const Span& span : spans) {
    // In a frame of odd size, the last row or column stands for two.
    const bool is_lone_row = span.y % 2 == 0 && span.y + 1 == bounds_.bottom;
    const int part = is_lone_row ? 2 * span.coverage : span.coverage;
    const int right = span.right == bounds_.right ? span.right + span.right % 2 : span.right;
    if (span.left % 2 != 0) sums[span.left / 2] += part;
    for (int i = (span.left + 1) / 2; i < right / 2; ++i) sums[i] += 2 * part;
    if (right % 2 != 0) sums[right / 2] += part;
  }
  const int64_t row = spans[0].y / 2 * std::ssize(sums_);
  for (const Span& span : spans) {
    const int first = span.left / 2;
    const int end = (span.right + 1) / 2;
    // Both rows have spans here, and a sample is blended only once.
    int left_to_do = 0;
    for (int i = first; i < end; ++i) left_to_do |= sums[i];
    if (left_to_do == 0) continue;
    const auto mean = [own = sums + first](int i) { return (own[i] + 2) / 4; };
    if (frame_.source.format == PixelFormat::I420) {
      for (const int i : {1, 2})
        blend(planes_[i] + row + first, end - first, std::array{yuv[i]}, mean);
    } else {
      const int u = frame_.source.format == PixelFormat::Nv12 ? 1 : 2;
      blend(planes_[1] + 2 * (row + first), end - first, std::array{yuv[u], yuv[3 - u]}, mean);
    }
    std::fill(sums + first, sums + end, 0);
  }
}

void Canvas::fill(const Rectangle& outer, const Colour& colour, const Rectangle& hole) {
  const Rectangle seen = outer.within(bounds_);
  if (seen.is_empty()) return;
  Spans spans;
  spans.reserve(2 * static_cast<size_t>(seen.height()));
  for (int y = seen.top; y < seen.bottom; ++y) {
    if (hole.is_empty() || y < hole.top || y >= hole.bottom) {
      spans.push_back({y, outer.left, outer.right, 255});
    } else {
      spans.push_back({y, outer.left, hole.left, 255});
      spans.push_back({y, hole.right, outer.right, 255});
    }
  }
  paint(spans, colour);
}

}  // namespace ocellus::media
