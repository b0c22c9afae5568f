#include "runtime/quantise/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ocellus {

bool Histogram::add(std::span<const float> values) {
  for (const float x : values) {
    if (!std::isfinite(x)) return false;
    if (x != 0) ++counts_[std::bit_cast<std::uint32_t>(x) >> kDroppedBits];
    least_ = std::min(least_, x);
    most_ = std::max(most_, x);
  }
  return true;
}

double Histogram::squared_error(double low, double high) const {
  const double rounding = std::pow((high - low) / 255, 2) / 12;
  double error = 0;
  for (std::uint32_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0) continue;
    const double x =
        std::clamp(std::bit_cast<float>((2 * bin + 1) << (kDroppedBits - 1)), least_, most_);
    error +=
        static_cast<double>(counts_[bin]) * (rounding + std::pow(x - std::clamp(x, low, high), 2));
  }
  return error;
}

ByteScale Histogram::best_scale() const {
  constexpr int kShrinks = 40;
  constexpr double kShrink = 0.96;
  double low = least_;
  double high = most_;
  double best = squared_error(low, high);
  for (double* end : {&high, &low}) {
    double kept = *end;
    for (int i = 0; i < kShrinks; ++i) {
      *end *= kShrink;
      if (const double error = squared_error(low, high); error < best) {
        best = error;
        kept = *end;
      }
    }
    *end = kept;
  }
  const auto scale = static_cast<float>((high - low) / 255);
  if (!std::isnormal(scale)) return {};
  return {scale, std::clamp<std::int64_t>(std::lround(-low / scale), 0, 255)};
}

}  // namespace ocellus
