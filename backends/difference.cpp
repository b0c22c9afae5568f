#include "backends/difference.h"

#include <algorithm>
#include <cmath>

namespace ocellus {

double largest_difference(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return HUGE_VAL;
  const std::vector<double> ours = to_doubles(actual);
  const std::vector<double> theirs = to_doubles(expected);
  double largest = 0;
  double difference = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (std::isfinite(theirs[i])) largest = std::max(largest, std::fabs(theirs[i]));
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    if (!std::isfinite(ours[i] - theirs[i])) return HUGE_VAL;
    difference = std::max(difference, std::fabs(ours[i] - theirs[i]));
  }
  return difference > 0 && is_float(expected.type()) ? difference / largest : difference;
}

}  // namespace ocellus
