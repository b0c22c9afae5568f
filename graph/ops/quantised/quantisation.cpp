#include <algorithm>
#include <cmath>

#include "graph/ops/quantised/dynamic_range.h"
#include "graph/ops/quantised/rescaling.h"

namespace ocellus {
namespace {

/// The scale or zero point of the element at `at`: one for all, for each index of an axis, or for
/// each block along it.
Expr parameter_at(const Lowering& op, int position, const Indices& at) {
  const Value values = op.input(position);
  if (values.size() == 1) return values.scalar();
  const Value x = op.input(0);
  const int axis = x.axis(op.node.integer("axis", 1));
  const int64_t block = op.node.integer("block_size", 0);
  const Extents expected =
      block == 0 ? Extents{x.shape[axis]} : with(x.shape, axis, ceil_div(x.shape[axis], block));
  require(values.shape == expected, "input '{}' has shape {}, but needs {}",
          op.node.inputs[position], to_string(values.shape), to_string(expected));
  return block == 0 ? values({at[axis]}) : values(with(at, axis, at[axis] / block));
}

DataType output_type(const Node& node, DataType fallback) {
  const int64_t code = node.integer("output_dtype", 0);
  return code == 0 ? fallback : from_onnx_type(code);
}

/// The node's scale, if it is one known positive f32; else 0.
double known_unit(const Lowering& op) {
  const Value scale = op.input(1);
  const std::optional<Tensor> known = scale.type == DataType::F32 && scale.size() == 1
                                          ? op.around().cheap_constant(scale)
                                          : std::nullopt;
  return known && std::isnormal(to_doubles(*known)[0]) ? std::max(to_doubles(*known)[0], 0.0) : 0;
}

void quantise(Lowering& op) {
  const Value x = op.input(0);
  const DataType type = op.has_input(2) ? op.input(2).type : output_type(op.node, DataType::U8);
  require(is_integer(type) && size_of(type) <= 2, "cannot quantise to {}", name_of(type));
  const int64_t precision = op.node.integer("precision", 0);
  const DataType quotient_type = precision == 0 ? op.input(1).type : from_onnx_type(precision);
  const Quantisation& known = quantisation_of(x);
  const bool rescales =
      known.follows_arithmetic && known.is_rescalable && quotient_type == DataType::F32;
  const double unit = rescales ? known_unit(op) : 0;
  const Value source = unit > 0 ? rescale(op, known, unit) : x;
  const Interval limits = known.clamp.value_or(Interval());
  op.output(type, x.shape, [&](const Indices& at) {
    const Expr real = cast(source(at), DataType::F32);
    const Expr scale = cast(parameter_at(op, 1, at), DataType::F32);
    // A division would take longer than a shallow layer's products.
    Expr quotient = unit > 0 ? real : known.follows_arithmetic ? real * (1 / scale) : real / scale;
    if (quotient_type == DataType::F16) quotient = apply(Op::RoundHalf, quotient);
    const Expr zero =
        op.has_input(2) ? cast(parameter_at(op, 2, at), DataType::F32) : like(quotient, 0);
    const Expr low = cast(lowest(type), DataType::F32) - zero;
    const Expr high = cast(highest(type), DataType::F32) - zero;
    const auto narrowed = [&](double limit) {
      return min(high, max(low, apply(Op::Rint, like(low, limit) / unit)));
    };
    // In this order a NaN gives the lowest value, and the conversion needs no tests of its own.
    quotient = unit > 0 ? min(narrowed(limits.high), max(narrowed(limits.low), quotient))
                        : min(high, max(low, quotient));
    return cast(apply(Op::Rint, quotient) + zero, type);
  });
  if (unit > 0 && x.size() > 0) absorb_nodes_of(op, known);
}

void dequantise(Lowering& op) {
  const Value x = op.input(0);
  require(is_integer(x.type), "cannot dequantise {}", name_of(x.type));
  const DataType type = output_type(op.node, op.float_input(1).type);
  Value real = op.map(type, x.shape, [&](const Indices& at) {
    const Expr zero = op.has_input(2) ? cast(parameter_at(op, 2, at), type) : number(type, 0);
    return (cast(x(at), type) - zero) * cast(parameter_at(op, 1, at), type);
  });
  const Value scales = op.input(1);
  if (is_byte(x.type) && scales.type == type && x.size() > 0 &&
      op.node.integer("block_size", 0) == 0) {
    const QuantisedTensor tensor{x, scales, op.operand(2), op.node.integer("axis", 1)};
    real =
        with_quantisation(real, {.source = tensor,
                                 .nodes = {op.position()},
                                 .is_rescalable = type == DataType::F32 && tensor.is_per_tensor()});
  }
  op.set_output(0, real);
}

void quantise_dynamically(Lowering& op) {
  const Value x = op.float_input(0);
  const Value least = op.call("ReduceMin", {x}, {{"keepdims", 0}, {"ignore_nan", 1}});
  const Value most = op.call("ReduceMax", {x}, {{"keepdims", 0}, {"ignore_nan", 1}});
  const Value scale = op.map(
      x.type, {}, [&](const Indices&) { return dynamic_scale(least.scalar(), most.scalar()); });
  const Value zero = op.map(DataType::U8, {}, [&](const Indices&) {
    return cast(dynamic_zero_point(least.scalar(), scale.scalar()), DataType::U8);
  });
  op.set_output(0, op.call("QuantizeLinear", {x, scale, zero}));
  op.set_output(1, scale);
  op.set_output(2, zero);
}

}  // namespace

void add_quantisation(Operators& table) {
  const std::vector<AttributeRule> both = {"axis", at_least("block_size", 0), "output_dtype"};
  table.insert({
      {"QuantizeLinear", {{2, 3}, concatenate(both, {"saturate", "precision"}), quantise}},
      {"DequantizeLinear", {{2, 3}, both, dequantise}},
      {"com.microsoft.QuantizeLinear", {{2, 3}, {"axis"}, quantise}},
      {"com.microsoft.DequantizeLinear", {{2, 3}, {"axis"}, dequantise}},
      {"DynamicQuantizeLinear", {1, {}, quantise_dynamically, 3}},
  });
}

}  // namespace ocellus
