// Linear operators on dequantised tensors are run on the whole steps, and scaled afterwards.
//
//   conv(a * s, b * t)    ->    conv(a, b) * (s * t)
//
// Sums of whole numbers below 2^24 are exact in any order, so a quantised model then gives the same
// bits on every device. Otherwise one tie, rounded differently, would spread through the later
// layers.
#include "graph/ops/math/contraction.h"

namespace ocellus {
namespace {

using Lower = std::function<void(Lowering&)>;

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
    const Value scales = moves_axes ? call_with(op, {parts->scales}, 1)
                                    : op.reshape(parts->scales, Extents(result->rank(), 1));
    result->factored = std::make_shared<Factored>(
        Factored{call_with(op, {parts->steps}, op.input_count()), scales});
    op.set_output(0, *result);
  };
}

Lower averaging(const Lower& plain) {
  return [plain](Lowering& op) {
    const Factored* parts = factored(op, 0, true);
    if (parts == nullptr) return plain(op);
    const Value means = call_with(op, {parts->steps}, op.input_count());
    op.output(means.type, means.shape,
              [&](const Indices& at) { return means(at) * parts->scales.scalar(); });
  };
}

/// The weights may have a scale for each output channel.
Lower multiplying(const Lower& plain) {
  return [plain](Lowering& op) {
    const Factored* x = factored(op, 0, true);
    const Factored* w = factored(op, 1, false);
    if (x == nullptr || w == nullptr || w->steps.rank() < 2) return plain(op);
    const bool convolves = op.node.op == "Conv";
    const int channel_axis = convolves || op.node.flag("transB") ? 0 : w->steps.rank() - 1;
    if (w->scales.size() != w->scales.shape[channel_axis] || op.node.real("beta", 1.0F) != 1)
      return plain(op);
    const Value sums = summing_exactly(op, [&] { return call_with(op, {x->steps, w->steps}, 2); });
    const int axis = convolves ? 1 : sums.rank() - 1;
    Value result = op.map(sums.type, sums.shape, [&](const Indices& at) {
      return sums(at) * (x->scales.scalar() * w->scales.flat(at[axis]));
    });
    if (op.has_input(2)) {
      const Extents along_channels = with(Extents(sums.rank(), 1), axis, sums.shape[axis]);
      result = op.call("Add",
                       {result, convolves ? op.reshape(op.input(2), along_channels) : op.input(2)});
    }
    op.set_output(0, result);
  };
}

}  // namespace

void add_exact_forms(Operators& table) {
  const auto wrap = [&](Lower (*wrapper)(const Lower&), std::initializer_list<const char*> names) {
    for (const char* name : names) table.at(name).lower = wrapper(table.at(name).lower);
  };
  wrap(keeping_factors, {"Transpose", "Reshape", "Flatten"});
  wrap(averaging, {"AveragePool", "GlobalAveragePool", "ReduceMean"});
  wrap(multiplying, {"Conv", "MatMul", "Gemm"});
}

}  // namespace ocellus
