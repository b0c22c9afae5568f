#include "backends/difference.h"

#include <algorithm>
#include <cmath>

namespace ocellus {
namespace {

/// Fewer values than this may all be small by chance, as in a channel that a ReLU has nearly
/// emptied.
constexpr int64_t kLeastTellingSlice = 8;

/// The least normal f16. Below it lie the tails of sigmoids, which magnify any rounding.
constexpr double kLeastScale = 0x1p-14;

/// How far the worst of a tensor's elements may pass the limit for all of them together. On
/// photos the worst of YOLOX-nano's has 30 times the error of the whole, at a third of that limit.
constexpr double kWorstElement = 30;

/// Of some magnitudes, without their zeros.
struct Spread {
  double upper_quartile = 0;
  double largest = 0;
  int64_t count = 0;

  explicit Spread(std::vector<double> magnitudes) {
    std::erase(magnitudes, 0.0);
    count = std::ssize(magnitudes);
    if (count == 0) return;
    const auto place = magnitudes.begin() + (count - 1) * 3 / 4;
    std::ranges::nth_element(magnitudes, place);
    upper_quartile = *place;
    largest = *std::max_element(place, magnitudes.end());
  }
};

}  // namespace

std::vector<double> error_scales(const Tensor& expected) {
  std::vector<double> magnitudes = to_doubles(expected);
  if (magnitudes.empty()) return {};
  for (double& each : magnitudes) each = std::isfinite(each) ? std::fabs(each) : 0;
  const Spread whole(magnitudes);
  std::vector<double> scales(magnitudes.size(), whole.upper_quartile);
  std::vector<double> ceilings(magnitudes.size(), whole.largest);
  size_t stride = magnitudes.size();
  for (const int64_t extent : expected.shape()) {
    stride /= extent;
    if (extent == 1 || std::ssize(magnitudes) / extent < kLeastTellingSlice) continue;
    std::vector<std::vector<double>> slices(extent);
    for (size_t i = 0; i < magnitudes.size(); ++i)
      slices[i / stride % extent].push_back(magnitudes[i]);
    const std::vector<Spread> spreads(slices.begin(), slices.end());
    for (size_t i = 0; i < magnitudes.size(); ++i) {
      const Spread& slice = spreads[i / stride % extent];
      if (slice.count < kLeastTellingSlice) continue;
      scales[i] = std::max(scales[i], slice.upper_quartile);
      ceilings[i] = std::min(ceilings[i], slice.largest);
    }
  }
  const double least = kLeastScale * std::min(whole.largest, 1.0);
  for (size_t i = 0; i < magnitudes.size(); ++i)
    scales[i] = std::max({std::min(scales[i], ceilings[i]), magnitudes[i], least});
  return scales;
}

double largest_difference(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return HUGE_VAL;
  const std::vector<double> ours = to_doubles(actual);
  const std::vector<double> theirs = to_doubles(expected);
  const std::vector<double> scales =
      is_float(expected.type()) ? error_scales(expected) : std::vector(theirs.size(), 1.0);
  double difference = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    if (!std::isfinite(ours[i] - theirs[i])) return HUGE_VAL;
    difference = std::max(difference, std::fabs(ours[i] - theirs[i]) / scales[i]);
  }
  return difference;
}

std::optional<double> excess_error(const Tensor& actual, const Tensor& expected, bool had_halves) {
  if (actual.shape() != expected.shape()) return HUGE_VAL;
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> wanted = to_doubles(expected);
  const DataType type = expected.type();
  const double step = is_integer(type) && size_of(type) <= 2 ? 1 : 0;
  const std::vector<double> scales =
      is_float(type) ? error_scales(expected) : std::vector<double>();
  double scaled_error = 0;
  double worst = 0;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(wanted[i])) size += wanted[i] * wanted[i];
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    const double gap = std::fabs(got[i] - wanted[i]);
    if (!std::isfinite(gap) || (!is_float(type) && gap > step)) return HUGE_VAL;
    if (!is_float(type)) continue;
    error += gap * gap;
    scaled_error += std::pow(gap / scales[i], 2);
    worst = std::max(worst, gap / scales[i]);
  }
  if (error == 0) return std::nullopt;
  const double allowed = type == DataType::F16 || had_halves ? 1e-2 : 1e-4;
  // The plain norm is that of the large values, and cannot see a wrong channel of small ones.
  const double relative =
      std::sqrt(std::max(error / size, scaled_error / static_cast<double>(got.size())));
  if (relative > allowed) return relative;
  return worst > kWorstElement * allowed ? std::optional(worst) : std::nullopt;
}

}  // namespace ocellus
