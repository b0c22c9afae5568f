#include "runtime/quantise/channel_errors.h"

#include <algorithm>
#include <cmath>

namespace ocellus {
namespace {

/// So many values in each sample show how a channel varies.
constexpr double kManyValues = 16;
/// A channel that varies by less than this share of its mean is constant, but for rounding.
constexpr double kLeastVariation = 1e-5;

}  // namespace

void ChannelSpreads::Moments::add(double x) {
  const double from_mean = x - mean;
  mean += from_mean / ++count;
  deviations += from_mean * (x - mean);
}

size_t ChannelSpreads::run_in(const Shape& shape) const {
  return is_convolution_ ? element_count(Shape(shape.begin() + 2, shape.end())) : 1;
}

void ChannelSpreads::add(const Tensor& result, const Tensor& squares) {
  if (result.size() == 0) return;
  const size_t channels = is_convolution_ ? result.shape()[1] : result.shape().back();
  channels_.resize(channels);
  squares_.resize(channels);
  ++samples_;
  const size_t run = run_in(result.shape());
  const std::span<const float> values = result.values<float>();
  const std::span<const float> products = squares.values<float>();
  for (size_t at = 0; at < values.size(); ++at) {
    const size_t channel = at / run % channels;
    whole_.add(values[at]);
    channels_[channel].add(values[at]);
    squares_[channel] += products[at];
  }
}

double ChannelSpreads::spread() const {
  // A single score has no spread of its own.
  return whole_.variance() + (whole_.count == samples_ ? std::pow(whole_.mean, 2) : 0);
}

std::vector<double> ChannelSpreads::spreads() const {
  const double whole = spread();
  std::vector<double> spreads;
  for (const Moments& own : channels_) {
    const bool shows_spread = own.count >= kManyValues * samples_ &&
                              own.variance() > std::pow(kLeastVariation * own.mean, 2);
    const double products = squares_[spreads.size()] / own.count;
    const double least = whole > 0 ? std::min(products, whole) : products;
    spreads.push_back(shows_spread ? own.variance() : std::max(own.variance(), least));
  }
  return spreads;
}

ChannelErrors::ChannelErrors(const std::vector<ChannelSpreads>& results) : results_(&results) {
  for (const ChannelSpreads& result : results) {
    Sums& sums = sums_.emplace_back(Sums{result.spreads(), result.spread()});
    sums.differences.resize(sums.spreads.size());
  }
}

double ChannelErrors::Sums::error_of(size_t channel) const {
  const double scale = count * spreads[channel];
  return scale > 0 ? std::sqrt(differences[channel] / scale) : 0;
}

void ChannelErrors::add(const Outputs& actual, const Outputs& expected) {
  ++samples_;
  for (size_t i = 0; i < sums_.size(); ++i) {
    Sums& sums = sums_[i];
    const size_t channels = sums.spreads.size();
    if (actual[i].shape() != expected[i].shape()) {
      ++sums.other_shapes;
      continue;
    }
    if (channels == 0) continue;
    const std::span<const float> ours = actual[i].values<float>();
    const std::span<const float> theirs = expected[i].values<float>();
    const size_t run = (*results_)[i].run_in(expected[i].shape());
    for (size_t at = 0; at < ours.size(); ++at)
      sums.differences[at / run % channels] += std::pow(ours[at] - theirs[at], 2);
    sums.count += static_cast<double>(ours.size()) / static_cast<double>(channels);
  }
}

double ChannelErrors::squared_error() const {
  double total = 0;
  for (const Sums& sums : sums_) {
    const size_t channels = sums.spreads.size();
    total += sums.other_shapes / samples_;
    for (size_t channel = 0; channel < channels; ++channel) {
      const double own = sums.error_of(channel);
      const double scale = sums.count * sums.spread;
      const double in_tensor = scale > 0 ? sums.differences[channel] / scale : 0;
      total += (own > kLostChannelError ? own * own : in_tensor) / static_cast<double>(channels);
    }
  }
  return total / static_cast<double>(sums_.size());
}

ChannelError ChannelErrors::worst() const {
  ChannelError worst{results_->front().name()};
  for (size_t i = 0; i < sums_.size(); ++i) {
    for (int64_t channel = 0; channel < std::ssize(sums_[i].spreads); ++channel) {
      const double error = sums_[i].error_of(channel);
      if (error > worst.error) worst = {(*results_)[i].name(), channel, error};
    }
  }
  return worst;
}

}  // namespace ocellus
