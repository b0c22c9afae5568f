#include "graph/ops/quantised/rescaling.h"

#include <cmath>

#include "graph/ops/quantised/integer_sums.h"

namespace ocellus {
namespace {

/// A bias that was quantised with the sums' scale, as i32 again.
Operand as_whole_bias(Lowering& op, const Value& bias, const Value& scales) {
  // Dequantising has rounded it, and the two scales may differ in their last bits.
  constexpr double kRounding = 4e-7;
  if (bias.type != DataType::F32 || scales.type != DataType::F32) return std::nullopt;
  const Value quotients = op.call("Div", {bias, scales});
  const std::optional<Tensor> known = op.around().cheap_constant(quotients);
  if (!known) return std::nullopt;
  std::vector<double> values = to_doubles(*known);
  for (double& each : values) {
    const double whole = std::rint(each);
    if (!(std::fabs(each - whole) <= kRounding * std::fabs(whole)) ||
        std::fabs(whole) > kLargestWholeBias)
      return std::nullopt;
    each = whole;
  }
  return op.constant(make_tensor(DataType::I32, known->shape(), values));
}

Value over(Lowering& op, const Value& x, double unit) {
  return unit == 1 ? x : op.map(x.type, x.shape, [&](const Indices& at) { return x(at) / unit; });
}

Value rescale_source(Lowering& op, const Quantisation& type, double unit) {
  if (const auto* tensor = std::get_if<QuantisedTensor>(&type.source)) {
    return op.call("DequantizeLinear",
                   {tensor->values, over(op, tensor->scale, unit), tensor->zero_point});
  }
  if (const auto* sum = std::get_if<QuantisedSum>(&type.source)) {
    return op.call(sum->subtracts ? "Sub" : "Add",
                   {rescale(op, *sum->first, unit), rescale(op, *sum->second, unit)});
  }
  const auto& layer = std::get<ScaledSums>(type.source);
  const Value factors = over(op, layer.scale, unit);
  const Value product = op.map(factors.type, layer.sums.shape, [&](const Indices& at) {
    return cast(layer.sums(at), factors.type) * factors.broadcast(at);
  });
  return layer.bias ? op.call("Add", {product, over(op, *layer.bias, unit)}) : product;
}

}  // namespace

Value rescale(Lowering& op, const Quantisation& type, double unit) {
  return apply_movements(op, rescale_source(op, type, unit), type.movements);
}

Value scale_sums(Lowering& op, Value sums, const Value& scales, Operand bias) {
  if (const Operand whole = bias ? as_whole_bias(op, *bias, scales) : Operand()) {
    sums = add_whole_bias(op, sums, *whole);
    bias.reset();
  }
  const Quantisation type{.source = ScaledSums{sums, scales, bias},
                          .nodes = {op.position()},
                          .is_rescalable = scales.type == DataType::F32,
                          .follows_arithmetic = true};
  return with_quantisation(rescale(op, type, 1), type);
}

}  // namespace ocellus
