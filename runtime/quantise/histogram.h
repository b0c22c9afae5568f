// The values that a tensor has taken, and the 8-bit scale that suits them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ocellus {

/// A u8 stands for (u8 - zero_point) * scale.
struct ByteScale {
  float scale = 1;
  std::int64_t zero_point = 0;
};

/// Its bins are the leading bits of floats, so it needs no range beforehand.
class Histogram {
 public:
  /// False if one of them is not finite.
  bool add(std::span<const float> values);
  /// Has the least squared error, from rounding and clipping together. 0 stays exact.
  ByteScale best_scale() const;

 private:
  static constexpr unsigned kDroppedBits = 18;

  double squared_error(double low, double high) const;

  std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(1U << (32 - kDroppedBits));
  float least_ = 0;
  float most_ = 0;
};

}  // namespace ocellus
