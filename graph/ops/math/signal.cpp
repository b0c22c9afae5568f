// Windows, mel weights, and the operators that take Fourier transforms.
#include <cmath>
#include <numbers>

#include "graph/ops/math/fourier.h"

namespace ocellus {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

DataType generated_type(const Node& node) {
  return from_onnx_type(node.integer("output_datatype", 1));
}

/// a - b cos(x) + c cos(2x) over one turn. This and the mel weights are tables that the host
/// computes in f64, from numbers that a model keeps constant, so those are pinned.
void output_window(Lowering& op, double a, double b, double c) {
  const int64_t size = op.known_integer(0);
  std::vector<double> values(element_count(Shape{size}));
  const double step = kTurn / static_cast<double>(op.node.flag("periodic", true) ? size : size - 1);
  for (int64_t i = 0; i < size; ++i) {
    const double angle = step * static_cast<double>(i);
    values[i] = a - b * std::cos(angle) + c * std::cos(2 * angle);
  }
  op.set_output(0, op.constant(make_tensor(generated_type(op.node), {size}, values)));
}

void hamming_window(Lowering& op) {
  const bool is_old = op.node.opset < 29;
  output_window(op, op.node.real("alpha", is_old ? 25.0F / 46 : 0.54F),
                op.node.real("beta", is_old ? 21.0F / 46 : 0.46F), 0);
}

void mel_weights(Lowering& op) {
  const int64_t bands = op.known_integer(0);
  const int64_t length = op.known_integer(1);
  const auto rate = static_cast<double>(op.known_integer(2));
  const auto mel_of = [&](int input) {
    const std::vector<double> hertz = to_doubles(op.known(op.input(input)));
    require(hertz.size() == 1 && hertz[0] >= 0 && 2 * hertz[0] <= rate,
            "an edge must lie between 0 and half the sample rate");
    return 2595 * std::log10(1 + hertz[0] / 700);
  };
  const double low = mel_of(3);
  const double step = (mel_of(4) - low) / static_cast<double>(bands + 2);
  const auto bin_of = [&](int64_t edge) {
    const double hertz = 700 * (std::pow(10, (low + step * static_cast<double>(edge)) / 2595) - 1);
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  const Shape shape = {length / 2 + 1, bands};
  std::vector<double> weights(element_count(shape));
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const int64_t row = i / bands;
    const auto bin = static_cast<double>(row);
    const double centre = bin_of(i % bands + 1);
    const double foot = bin_of(i % bands + (bin < centre ? 0 : 2));
    weights[i] =
        bin == centre ? 1 : (foot == centre ? 0 : std::max((bin - foot) / (centre - foot), 0.0));
  }
  op.set_output(0, op.constant(make_tensor(generated_type(op.node), shape, weights)));
}

void discrete_fourier_transform(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const int axis = x.axis(op.has_input(2) ? op.known_integer(2)
                                          : op.node.integer("axis", op.node.opset < 20 ? 1 : -2));
  require(axis < x.rank() - 1, "the last axis holds the complex parts, and cannot be transformed");
  const bool inverse = op.node.flag("inverse");
  const bool onesided = op.node.flag("onesided");
  const Extent natural = inverse && onesided ? 2 * (x.shape[axis] - 1) : x.shape[axis];
  Shape order;
  for (int i = 0; i < x.rank(); ++i) order.push_back(i);
  std::swap(order[axis], order[x.rank() - 2]);
  const auto swapped = [&](const Value& value) {
    return op.call("Transpose", {value}, {{"perm", order}});
  };
  op.set_output(
      0, swapped(fourier_transform(op, swapped(x), op.has_input(1) ? op.known_size(1) : natural,
                                   inverse, onesided)));
}

void short_time_fourier_transform(Lowering& op) {
  Value signal = op.input_of_rank(0, 2, true);
  if (signal.rank() == 2) signal = op.reshape(signal, concatenate(signal.shape, {1}));
  const Extent step = op.known_size(1);
  const Extent whole = op.has_input(2) ? op.input(2).size() : signal.shape[1];
  const Extent length = op.has_input(3) ? op.known_size(3) : whole;
  require(
      step > 0 && length > 0 && length <= signal.shape[1] && (!op.has_input(2) || whole == length),
      "frames of {} in steps of {} do not fit the signal {} or the window", length, step,
      to_string(signal.shape));
  const Extents shape = {signal.shape[0], (signal.shape[1] - length) / step + 1, length,
                         signal.shape[2]};
  const Value frames = op.map(signal.type, shape, [&](const Indices& at) {
    const Expr sample = signal({at[0], at[1] * step + at[2], at[3]});
    return op.has_input(2) ? sample * op.input(2).flat(at[2]) : sample;
  });
  op.set_output(0, fourier_transform(op, frames, length, false, op.node.flag("onesided", true)));
}

}  // namespace

void add_signal(Operators& table) {
  const std::vector<AttributeRule> window = {"periodic", "output_datatype"};
  table.insert({
      {"HannWindow",
       sized_by({0}, {1, window, [](Lowering& op) { output_window(op, 0.5, 0.5, 0); }})},
      {"BlackmanWindow",
       sized_by({0}, {1, window, [](Lowering& op) { output_window(op, 0.42, 0.5, 0.08); }})},
      {"HammingWindow", sized_by({0}, {1, concatenate(window, {"alpha", "beta"}), hamming_window})},
      {"MelWeightMatrix", sized_by({0, 1, 2, 3, 4}, {5, {"output_datatype"}, mel_weights})},
      {"DFT",
       sized_by({1, 2}, {{1, 3}, {"axis", "inverse", "onesided"}, discrete_fourier_transform})},
      {"STFT", sized_by({1, 3}, {{2, 4}, {"onesided"}, short_time_fourier_transform})},
  });
}

}  // namespace ocellus
