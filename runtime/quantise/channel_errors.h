// The error of a quantised model, channel by channel. Over a whole tensor, pixel coordinates would
// hide that the probabilities beside them are lost.
#pragma once

#include <ocellus/quantise.h>

#include "graph/base/tensors.h"

namespace ocellus {

/// A channel that is off by this share of its spread counts as lost.
constexpr double kLostChannelError = 0.25;

/// What the errors in each channel of a layer's result are measured against.
class ChannelSpreads {
 public:
  /// Otherwise the channels are the last axis.
  ChannelSpreads(std::string name, bool is_convolution)
      : name_(std::move(name)), is_convolution_(is_convolution) {}

  /// One sample's result, and the sums of the squares of its products.
  void add(const Tensor& result, const Tensor& squares);
  /// Squared. A channel with many values in a sample has its variance. One with few, such as a
  /// class's score, may lie near 0 in all samples by chance. It has at least the size of its
  /// products, or the variance of the whole tensor if that is less.
  std::vector<double> spreads() const;
  /// Of the whole tensor, likewise.
  double spread() const;

  const std::string& name() const { return name_; }
  /// How many neighbouring elements lie in one channel.
  size_t run_in(const Shape& shape) const;

 private:
  struct Moments {
    double count = 0;
    double mean = 0;
    double deviations = 0;  ///< The sum of their squares.

    void add(double x);
    double variance() const { return count > 0 ? deviations / count : 0; }
  };

  std::string name_;
  bool is_convolution_;
  double samples_ = 0;
  Moments whole_;
  std::vector<Moments> channels_;
  std::vector<double> squares_;
};

/// The differences from the float model, over several samples.
class ChannelErrors {
 public:
  /// `results` describe the outputs of the runs, in order, and must outlive this.
  explicit ChannelErrors(const std::vector<ChannelSpreads>& results);

  void add(const Outputs& actual, const Outputs& expected);
  /// The mean over the channels, and then over the tensors. A channel is measured against its
  /// tensor's spread, unless it is lost.
  double squared_error() const;
  ChannelError worst() const;

 private:
  struct Sums {
    std::vector<double> spreads;
    double spread = 0;
    std::vector<double> differences;  ///< Squared.
    double count = 0;                 ///< Of each channel's values.
    double other_shapes = 0;          ///< Samples in which data has decided on another shape.

    double error_of(size_t channel) const;
  };

  const std::vector<ChannelSpreads>* results_;
  std::vector<Sums> sums_;
  double samples_ = 0;
};

}  // namespace ocellus
