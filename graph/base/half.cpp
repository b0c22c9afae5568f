#include <ocellus/tensor.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace ocellus {

float to_float(Half value) {
  const std::uint32_t exponent = (value.bits >> 10U) & 31U;
  const std::uint32_t fraction = value.bits & 1023U;
  const std::uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 112;
  const float magnitude = exponent == 0
                              ? static_cast<float>(fraction) * 0x1p-24F
                              : std::bit_cast<float>((wide_exponent << 23U) | (fraction << 13U));
  return (value.bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

Half to_half(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::fabs(value);
  int bits = 0x7c00;
  if (std::isnan(value)) {
    bits = 0x7e00;
  } else if (magnitude < 65520) {
    // Counted in units of the last place, a carry out of the fraction lands in the exponent.
    const int exponent = std::ilogb(std::max(magnitude, 0x1p-14));
    const int units = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
    bits = (exponent + 14) * 1024 + units;
  }
  return {static_cast<std::uint16_t>(sign | bits)};
}

}  // namespace ocellus
