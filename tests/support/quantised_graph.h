// Quantised layers, and the check that each way of running them gives the same integers.
#pragma once

#include <cmath>

#include "tests/support/testing.h"

namespace ocellus::testing {

Tensor random_bytes(const Shape& shape, unsigned seed, DataType type);

/// With each set of instructions, style of schedules and family of kernels.
void expect_everywhere(const TestGraph& test, const Tensor& expected);

/// Builds a graph in QDQ form, with random types and zero points.
class QuantisedGraph {
 public:
  /// Most counts of channels are multiples of `granule`.
  QuantisedGraph(unsigned seed, int64_t largest, int64_t granule = 1)
      : random_(seed), largest_(largest), granule_(granule), channels_(pick(1, largest)) {
    const DataType type = any_type();
    const Shape shape = {pick(1, 2), channels_, pick(3, 9), pick(3, 14)};
    last_ = test.add("DequantizeLinear",
                     {test.input(random_bytes(shape, seed, type)), scale_, any_zero(type)});
  }

  void convolve(const std::string& op, int64_t groups, int64_t channels) {
    if (groups == 1) channels = round_up(channels, granule_);
    const int64_t taps = pick(1, 3);
    const bool is_transposed = op == "ConvTranspose";
    const Shape shape = is_transposed ? Shape{channels_, channels, taps, taps}
                                      : Shape{channels, channels_ / groups, taps, taps};
    const std::string factors =
        weights(shape, is_transposed ? 1 : 0, channels_ / groups * taps * taps);
    const std::string sums = test.add(
        op, {last_, factors, bias(channels)},
        {{"group", groups}, {"pads", Shape(4, taps / 2)}, {"strides", Shape{1, pick(1, 2)}}});
    channels_ = channels;
    requantise(++layers_ % 3 == 0 ? test.add("Clip", {sums, scalar(-0.4), scalar(1.3)}) : sums);
  }

  void multiply() {
    const std::string rows = test.add("Transpose", {last_}, {{"perm", Shape{0, 2, 3, 1}}});
    const int64_t channels = round_up(pick(1, largest_), granule_);
    const std::string sums =
        test.add("MatMul", {rows, weights({channels_, channels}, 1, channels_)});
    channels_ = channels;
    requantise(test.add("Transpose", {sums}, {{"perm", Shape{0, 3, 1, 2}}}));
  }

  void add_silu() {
    const std::string x = last_;
    requantise(test.add("Sigmoid", {x}));
    requantise(test.add("Mul", {x, last_}));
  }

  void add_residual() {
    const std::string x = last_;
    requantise(test.add("Conv", {x, weights({channels_, channels_, 1, 1}, 0, channels_)}));
    requantise(test.add("Relu", {test.add("Add", {x, last_})}));
  }

  /// x + silu(conv(x))
  void add_activated_residual() {
    const std::string x = last_;
    requantise(test.add("Conv", {x, weights({channels_, channels_, 1, 1}, 0, channels_)}));
    add_silu();
    requantise(test.add("Add", {x, last_}));
  }

  void add_any() {
    switch (pick(0, 8)) {
      case 0: return convolve("Conv", channels_, channels_);
      case 1: return convolve("Conv", channels_ % 2 == 0 ? 2 : 1, 2 * pick(1, largest_ / 2));
      case 2: return convolve("ConvTranspose", 1, pick(1, largest_ / 2));
      case 3: return multiply();
      case 4: return add_silu();
      case 5: return add_residual();
      case 6:
        return requantise(test.add("MaxPool", {last_},
                                   {{"kernel_shape", Shape{2, 2}}, {"pads", Shape{0, 0, 1, 1}}}));
      case 7: return join();
      default: return convolve("Conv", 1, pick(1, largest_));
    }
  }

  TestGraph finish() { return test.output(bytes_); }

  TestGraph test;

 private:
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  DataType any_type() { return pick(0, 1) == 0 ? DataType::U8 : DataType::I8; }
  std::string scalar(double x) { return test.constant(f32({}, {x})); }

  std::string any_zero(DataType type) {
    const int64_t zero =
        std::array<int64_t, 5>{0, 128, 255, pick(100, 160), pick(60, 200)}[pick(0, 4)];
    return test.constant(make_integer_tensor(type, {}, {zero - (type == DataType::I8 ? 128 : 0)}));
  }

  std::string weights(const Shape& shape, int64_t axis, int64_t terms) {
    const DataType type = any_type();
    const std::string values = test.constant(random_bytes(shape, random_(), type));
    const double scale = 0.01 / std::sqrt(terms);
    if (pick(0, 1) == 0)
      return test.add("DequantizeLinear", {values, weight_scales_ = scalar(scale), any_zero(type)});
    Values scales = to_doubles(random_tensor({shape[axis]}, random_()));
    for (double& x : scales) x = scale * (1.5 + x);
    const Tensor zeros = pick(0, 1) == 0
                             ? random_bytes({shape[axis]}, random_(), type)
                             : filled({shape[axis]}, type == DataType::I8 ? 0 : 128, type);
    weight_scales_ = test.constant(f32({shape[axis]}, scales));
    return test.add("DequantizeLinear", {values, weight_scales_, test.constant(zeros)},
                    {{"axis", axis}});
  }

  /// Floats, or integers at the scale of the last weights' sums.
  std::string bias(int64_t channels) {
    const unsigned seed = random_();
    if (seed % 2 == 0) return test.constant(random_tensor({channels}, seed));
    Values values = to_doubles(random_tensor({channels}, seed));
    for (double& x : values) x = std::rint(20'000 * x);
    return test.add("DequantizeLinear",
                    {test.constant(make_tensor(DataType::I32, {channels}, values)),
                     test.add("Mul", {scale_, weight_scales_})},
                    {{"axis", 0}});
  }

  void join() {
    const std::string x = last_;
    requantise(test.add("Tanh", {x}));
    channels_ *= 2;
    requantise(test.add("Concat", {x, last_}, {{"axis", 1}}));
  }

  void requantise(const std::string& x) {
    scale_ = scalar(0.003 * static_cast<double>(pick(5, 12)));
    const std::string zero = any_zero(any_type());
    bytes_ = test.add("QuantizeLinear", {x, scale_, zero});
    last_ = test.add("DequantizeLinear", {bytes_, scale_, zero});
  }

  std::mt19937 random_;
  int64_t largest_;
  int64_t granule_;
  int64_t channels_;
  std::string last_;
  std::string bytes_;
  std::string scale_ = scalar(0.02);  ///< Of those.
  std::string weight_scales_;
  int layers_ = 0;
};

}  // namespace ocellus::testing
