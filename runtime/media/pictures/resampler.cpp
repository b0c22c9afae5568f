#include "runtime/media/pictures/resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ocellus::media {
namespace {

/// Rows are taken so many at a time, to share the loads of sums or of weights.
constexpr int64_t kRowsAtOnce = 4;

/// Red, green, blue, and a lane that is not used.
using PixelLanes = float __attribute__((vector_size(16)));

double weight_at(double distance, bool is_cubic) {
  const double x = std::abs(distance);
  if (!is_cubic) return std::max(1 - x, 0.0);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/// `sums` becomes the weighted sum of as many rows as there are weights, from `row` on.
[[gnu::always_inline]] inline void blend_rows(const std::uint8_t* row, int64_t stride,
                                              std::span<const float> weights, bool clamps,
                                              float* __restrict sums, int64_t length) {
  std::fill_n(sums, length, 0.0F);
  const int64_t count = std::ssize(weights);
  for (int64_t tap = 0; tap < count; tap += kRowsAtOnce) {
    std::array<const std::uint8_t*, kRowsAtOnce> rows{};
    std::array<float, kRowsAtOnce> own{};
    for (int64_t i = 0; i < kRowsAtOnce; ++i) {
      rows[i] = row + std::min(tap + i, count - 1) * stride;
      own[i] = tap + i < count ? weights[tap + i] : 0;
    }
    for (int64_t x = 0; x < length; ++x) {
      const auto term = [&](int i) { return own[i] * static_cast<float>(rows[i][x]); };
      sums[x] += (term(0) + term(1)) + (term(2) + term(3));
    }
  }
  for (int64_t x = 0; clamps && x < length; ++x)
    sums[x] = std::min(std::max(sums[x], 0.0F), 255.0F);
}

/// Likewise, with AVX2 if the processor has it. Windows has no way to link GCC's target_clones.
template <class... Arguments>
void blend_rows_quickly(Arguments... arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    return [=]() __attribute__((target("avx2"))) { blend_rows(arguments...); }();
#endif
  blend_rows(arguments...);
}

/// For each of four rows, the weighted sum of its pixels from `first` on.
std::array<PixelLanes, kRowsAtOnce> blend_pixels(const float* first, int64_t stride,
                                                 std::span<const float> weights) {
  std::array<PixelLanes, kRowsAtOnce> sums{};
  for (const float weight : weights) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kRowsAtOnce; ++i) {
      PixelLanes pixel;
      std::memcpy(&pixel, first + i * stride, sizeof pixel);
      sums[i] += pixel * weight;
    }
    first += 3;
  }
  return sums;
}

PixelLanes whole_levels(PixelLanes pixel) {
  using WholeLanes = std::int32_t __attribute__((vector_size(16)));
  const PixelLanes black = {};
  const PixelLanes white = black + 255;
  pixel = pixel < black ? black : pixel > white ? white : pixel;
  return __builtin_convertvector(__builtin_convertvector(pixel + 0.5F, WholeLanes), PixelLanes);
}

}  // namespace

Resampler::Resampler(const Resampling& how, FrameSize frame, const std::array<double, 4>& view)
    : how_(how),
      rows_(axis_for(frame.height, how.size.height, view[0], view[2])),
      columns_(axis_for(frame.width, how.size.width, view[1], view[3])) {}

Resampler::Axis Resampler::axis_for(int64_t extent, int64_t outputs, double from, double to) const {
  constexpr double kPastEdge = 0.501;
  const auto length = static_cast<double>(extent);
  const double step = (to - from) * length / static_cast<double>(outputs);
  const double scale = how_.antialias ? std::max(std::abs(step), 1.0) : 1;
  const double radius = how_.is_cubic ? 2 * scale : scale;
  Axis axis{extent, std::vector<Taps>(outputs), extent, 0, std::abs(step) > 1};
  for (int64_t output = 0; output < outputs; ++output) {
    const double position = from * length + (static_cast<double>(output) + 0.5) * step - 0.5;
    if (position < -kPastEdge || position > length - 1 + kPastEdge) continue;
    auto& [first, weights] = axis.outputs[output];
    first = static_cast<int64_t>(std::max(std::floor(position - radius) + 1, 0.0));
    const auto end = static_cast<int64_t>(std::min(std::ceil(position + radius), length));
    weights.resize(end - first);
    double sum = 0;
    for (int64_t tap = first; tap < end; ++tap) {
      sum += weights[tap - first] = static_cast<float>(
          weight_at((static_cast<double>(tap) - position) / scale, how_.is_cubic));
    }
    for (float& weight : weights) weight /= static_cast<float>(sum);
    axis.first = std::min(axis.first, first);
    axis.end = std::max(axis.end, end);
  }
  // A very thin frame may fall between the samples of a letterbox.
  if (axis.end == 0) axis.first = 0;
  return axis;
}

FrameSize Resampler::margins() const {
  const auto margin = [](const Axis& axis) { return std::min(axis.first, axis.extent - axis.end); };
  return {margin(columns_), margin(rows_)};
}

Resampler::Axis Resampler::identity(int64_t extent) {
  Axis axis{.extent = extent, .end = extent};
  for (int64_t pixel = 0; pixel < extent; ++pixel) axis.outputs.push_back({pixel, {1}});
  return axis;
}

void Resampler::run(const TensorView& pixels, float* result) const {
  const int64_t stride = pixels.strides().empty() ? pixels.shape()[2] * 3 : pixels.strides()[1];
  const int64_t top = (rows_.extent - pixels.shape()[1]) / 2;
  const int64_t left = (columns_.extent - pixels.shape()[2]) / 2;
  const auto* corner = static_cast<const std::uint8_t*>(pixels.data()) +
                       (rows_.first - top) * stride + (columns_.first - left) * 3;
  if (!how_.has_whole_levels || rows_.shrinks || columns_.shrinks)
    return blend(rows_, columns_, corner, stride, how_.order, result);
  // The horizontal filter comes first here.
  const int64_t width = how_.size.width;
  std::vector<float> wide((rows_.end - rows_.first) * width * 3);
  blend(identity(rows_.end - rows_.first), columns_, corner, stride, ChannelOrder::Rgb,
        wide.data());
  std::vector<std::uint8_t> levels(wide.size());
  std::ranges::transform(wide, levels.begin(), [](float level) {
    return static_cast<std::uint8_t>(level > 0 ? std::min(level, 255.0F) : 0);
  });
  Axis columns = identity(width);
  for (int64_t x = 0; x < width; ++x) {
    if (columns_.outputs[x].weights.empty()) columns.outputs[x].weights.clear();
  }
  blend(rows_, columns, levels.data(), width * 3, how_.order, result);
}

void Resampler::blend(const Axis& rows, const Axis& columns, const std::uint8_t* corner,
                      int64_t stride, ChannelOrder order, float* result) const {
  const int64_t length = (columns.end - columns.first) * 3;
  std::vector<float> sums(kRowsAtOnce * length + 1);
  const int64_t width = std::ssize(columns.outputs);
  const int64_t height = std::ssize(rows.outputs);
  const int red = order == ChannelOrder::Rgb ? 0 : 2;
  for (int64_t y = 0; y < height; y += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, height - y);
    for (int64_t i = 0; i < count; ++i) {
      const auto& [first, weights] = rows.outputs[y + i];
      if (weights.empty()) continue;
      blend_rows_quickly(corner + (first - rows.first) * stride, stride, weights,
                         how_.has_whole_levels, sums.data() + i * length, length);
    }
    for (int64_t x = 0; x < width; ++x) {
      const auto& [first, weights] = columns.outputs[x];
      const auto blended = blend_pixels(
          sums.data() + std::max<int64_t>(first - columns.first, 0) * 3, length, weights);
      for (int64_t i = 0; i < count; ++i) {
        PixelLanes pixel = how_.has_whole_levels ? whole_levels(blended[i]) : blended[i];
        if (weights.empty() || rows.outputs[y + i].weights.empty())
          pixel = PixelLanes{} + how_.extrapolation;
        float* place = result + ((y + i) * width + x) * 3;
        place[red] = pixel[0];
        place[1] = pixel[1];
        place[2 - red] = pixel[2];
      }
    }
  }
}

}  // namespace ocellus::media
