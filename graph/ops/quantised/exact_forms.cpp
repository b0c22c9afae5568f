// Linear operators on dequantised tensors are run on the whole steps, and scaled afterwards.
//
//   conv(a * s, b * t)    ->    conv(a, b) * (s * t)
//
// Sums of integers are exact in any order, so a quantised model then gives the same bits on every
// device. Otherwise one tie, rounded differently, would spread through the later layers.
#include <algorithm>

#include "graph/ops/nn/windows.h"
#include "graph/ops/quantised/rescaling.h"
#include "graph/ops/quantised/steps.h"

namespace ocellus {
namespace {

/// This node's operator on other first inputs.
Value call_with(Lowering& op, std::vector<Operand> inputs, int count) {
  while (std::ssize(inputs) < count) inputs.push_back(op.operand(static_cast<int>(inputs.size())));
  return op.call_for(1, op.node.op, std::move(inputs), op.node.attributes, op.node.opset)[0];
}

const Factored* factored(const Lowering& op, int input, bool has_one_scale) {
  const Factored* parts = op.input(input).factored.get();
  return parts != nullptr && (!has_one_scale || parts->scales.size() == 1) ? parts : nullptr;
}

/// A reshape or a transpose keeps the factors apart for the operator after it.
Lower keeping_factors(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    const bool moves_axes = op.node.op == "Transpose";
    const Factored* parts = factored(op, 0, !moves_axes);
    Operand result = op.outputs()[0];
    if (parts == nullptr || !result) return;
    const auto follow = [&](const Value& parameters) {
      return moves_axes ? call_with(op, {parameters}, 1)
                        : op.reshape(parameters, Extents(result->rank(), 1));
    };
    const auto& [values, zeros] = parts->steps;
    result->factored = std::make_shared<Factored>(
        Factored{{call_with(op, {values}, op.input_count()), zeros ? follow(*zeros) : Operand()},
                 follow(parts->scales),
                 parts->has_positive_scales,
                 parts->stored_type});
    op.set_output(0, *result);
  };
}

Lower averaging(const Lower& plain) {
  return [plain](Lowering& op) {
    const Factored* parts = factored(op, 0, true);
    if (parts == nullptr) return plain(op);
    const Value& values = parts->steps.values;
    const DataType type = op.input(0).type;
    const Value steps =
        op.map(type, values.shape, [&](const Indices& at) { return cast(values(at), type); });
    const Value means = call_with(op, {steps}, op.input_count());
    op.output(means.type, means.shape,
              [&](const Indices& at) { return means(at) * parts->scales.scalar(); });
  };
}

/// The largest step is that of the largest value. A dilated window may hold no value at all.
Lower maximising(const Lower& plain) {
  return [plain](Lowering& op) {
    const Factored* parts = factored(op, 0, true);
    if (parts == nullptr || !parts->has_positive_scales || parts->steps.zeros->size() != 1 ||
        op.input(0).rank() < 3 || op.wants_output(1) ||
        !std::ranges::all_of(
            make_windows(op.node, slice(op.input(0).shape, 2), op.node.integers("kernel_shape")),
            &PaddedWindow::has_edge_as_tap))
      return plain(op);
    // On the stored bytes, so that the planner sees a requantisation as a function of one.
    const auto& [values, zeros] = parts->steps;
    const Expr zero = zeros->scalar() + (parts->stored_type == DataType::U8 ? 128 : 0);
    const Value stored = op.map(parts->stored_type, values.shape, [&](const Indices& at) {
      return cast(values(at) + zero, parts->stored_type);
    });
    const Value largest = call_with(op, {stored}, 1);
    const DataType type = op.input(0).type;
    op.output(type, largest.shape, [&](const Indices& at) {
      return (cast(largest(at), type) - cast(zero, type)) * parts->scales.scalar();
    });
  };
}

Lower combining(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    Operand result = op.outputs()[0];
    if (!result || !op.input(0).factored || !op.input(1).factored) return;
    result->is_rescaled = true;
    op.set_output(0, *result);
  };
}

/// The weights may have a scale for each output channel.
Lower multiplying(const Lower& plain) {
  return [plain](Lowering& op) {
    const Factored* x = factored(op, 0, true);
    const Factored* w = factored(op, 1, false);
    if (x == nullptr || w == nullptr || w->scales.rank() < 2) return plain(op);
    const std::string& name = op.node.op;
    const bool convolves = name.starts_with("Conv");
    const bool has_channel_scales =
        w->scales.size() == w->scales.shape[channel_axis(name, w->scales, op.node.attributes)] &&
        (name != "ConvTranspose" || op.node.integer("group", 1) == 1);
    if ((w->scales.size() != 1 && !has_channel_scales) || op.node.real("beta", 1.0F) != 1)
      return plain(op);
    Attributes attributes = op.node.attributes;
    attributes.erase("alpha");
    const Value sums = sum_steps_exactly(op, name, x->steps, w->steps, attributes);
    const int axis = convolves ? 1 : sums.rank() - 1;
    const Extents along_channels = with(Extents(sums.rank(), 1), axis, sums.shape[axis]);
    const Value scales = op.map(
        w->scales.type, with(along_channels, axis, w->scales.size()), [&](const Indices& at) {
          return x->scales.scalar() * w->scales.flat(at[axis]) * op.node.real("alpha", 1.0F);
        });
    Operand bias = op.operand(2);
    if (bias && convolves) bias = op.reshape(*bias, along_channels);
    op.set_output(0, scale_sums(op, sums, scales, bias));
  };
}

}  // namespace

void add_exact_forms(Operators& table) {
  wrap_operators(table, keeping_factors, {"Transpose", "Reshape", "Flatten"});
  wrap_operators(table, averaging, {"AveragePool", "GlobalAveragePool", "ReduceMean"});
  wrap_operators(table, maximising, {"MaxPool"});
  wrap_operators(table, combining, {"Add", "Sub", "Mul"});
  wrap_operators(table, multiplying, {"Conv", "ConvTranspose", "MatMul", "Gemm"});
}

}  // namespace ocellus
