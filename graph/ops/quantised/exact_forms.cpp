// Linear operators on dequantised tensors are run on the quantised values, and scaled afterwards.
//
//   conv(a * s, b * t)    ->    conv(a, b) * (s * t)
//
// Sums of integers are exact in any order, so a quantised model then gives the same bits on every
// device. Otherwise one tie, rounded differently, would spread through the later layers.
#include <algorithm>

#include "graph/ops/nn/windows.h"
#include "graph/ops/quantised/integer_sums.h"
#include "graph/ops/quantised/rescaling.h"

namespace ocellus {
namespace {

/// This node's operator on other first inputs.
Value call_with(Lowering& op, std::vector<Operand> inputs, int count) {
  while (std::ssize(inputs) < count) inputs.push_back(op.operand(static_cast<int>(inputs.size())));
  return op.call_for(1, op.node.op, std::move(inputs), op.node.attributes, op.node.opset)[0];
}

/// Whether it is a dequantised tensor with one scale.
bool has_one_scale(const Quantisation& type) {
  return type.tensor() != nullptr && type.tensor()->scale.size() == 1;
}

Lower averaging(const Lower& plain) {
  return [plain](Lowering& op) {
    const Value x = op.input(0);
    const Quantisation& type = quantisation_of(x);
    if (!has_one_scale(type)) return plain(op);
    const Value values = centre(op, type).values;
    const Value floats =
        op.map(x.type, values.shape, [&](const Indices& at) { return cast(values(at), x.type); });
    const Value means = call_with(op, {floats}, op.input_count());
    op.output(means.type, means.shape,
              [&](const Indices& at) { return means(at) * type.tensor()->scale.scalar(); });
  };
}

/// Whether a larger quantised value is known to stand for a larger number.
bool keeps_order(const Lowering& op, const QuantisedTensor& tensor) {
  const std::optional<Tensor> scale = op.slot(tensor.scale).data;
  return tensor.is_per_tensor() && scale && to_doubles(*scale)[0] > 0;
}

/// A dilated window may hold no value at all.
Lower maximising(const Lower& plain) {
  return [plain](Lowering& op) {
    const Value x = op.input(0);
    const Quantisation& type = quantisation_of(x);
    const QuantisedTensor* tensor = type.tensor();
    if (tensor == nullptr || !keeps_order(op, *tensor) || x.rank() < 3 || op.wants_output(1) ||
        !std::ranges::all_of(
            make_windows(op.node, slice(x.shape, 2), op.node.integers("kernel_shape")),
            &PaddedWindow::has_edge_as_tap))
      return plain(op);
    // On the stored bytes, so that the planner sees a requantisation as a function of one.
    const Value moved = apply_movements(op, tensor->values, type.movements);
    const Value largest = call_with(op, {moved}, 1);
    if (largest.size() > 0) absorb_nodes_of(op, type);
    op.output(x.type, largest.shape, [&](const Indices& at) {
      const Expr zero =
          tensor->zero_point ? cast(tensor->zero_point->scalar(), x.type) : number(x.type, 0);
      return (cast(largest(at), x.type) - zero) * tensor->scale.scalar();
    });
  };
}

/// The weights may have a scale for each output channel.
Lower multiplying(const Lower& plain) {
  return [plain](Lowering& op) {
    const Value input = op.input(0);
    const Value weights = op.input(1);
    const Quantisation& x = quantisation_of(input);
    const Quantisation& w = quantisation_of(weights);
    if (!has_one_scale(x) || w.tensor() == nullptr || weights.rank() < 2) return plain(op);
    const std::string& name = op.node.op;
    const bool convolves = name.starts_with("Conv");
    const bool has_channel_scales =
        w.scale_axis() == channel_axis(name, weights.rank(), op.node.attributes) &&
        (name != "ConvTranspose" || op.node.integer("group", 1) == 1);
    if ((!has_one_scale(w) && !has_channel_scales) || op.node.real("beta", 1.0F) != 1)
      return plain(op);
    Attributes attributes = op.node.attributes;
    attributes.erase("alpha");
    const CentredValues centred = centre(op, x);
    const Value sums = sum_products_exactly(op, name, centred, centre(op, w), attributes);
    const Value& weight_scales = w.tensor()->scale;
    const int axis = convolves ? 1 : sums.rank() - 1;
    const Extents along_channels = with(Extents(sums.rank(), 1), axis, sums.shape[axis]);
    const Value scales =
        op.map(weight_scales.type, with(along_channels, axis, weight_scales.size()),
               [&](const Indices& at) {
                 return x.tensor()->scale.scalar() * weight_scales.flat(at[axis]) *
                        op.node.real("alpha", 1.0F);
               });
    Operand bias = op.operand(2);
    if (bias && convolves) bias = op.reshape(*bias, along_channels);
    op.set_output(0, scale_sums(op, sums, scales, bias));
  };
}

}  // namespace

void add_exact_forms(Operators& table) {
  wrap_operators(table, averaging, {"AveragePool", "GlobalAveragePool", "ReduceMean"});
  wrap_operators(table, maximising, {"MaxPool"});
  wrap_operators(table, multiplying, {"Conv", "ConvTranspose", "MatMul", "Gemm"});
}

}  // namespace ocellus
