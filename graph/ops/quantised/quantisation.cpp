#include "graph/ops/lowering.h"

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

void quantise(Lowering& op) {
  const Value x = op.input(0);
  const DataType type = op.has_input(2) ? op.input(2).type : output_type(op.node, DataType::U8);
  require(is_integer(type) && size_of(type) <= 2, "cannot quantise to {}", name_of(type));
  const int64_t precision = op.node.integer("precision", 0);
  const DataType quotient_type = precision == 0 ? op.input(1).type : from_onnx_type(precision);
  op.output(type, x.shape, [&](const Indices& at) {
    Expr steps = cast(x(at), DataType::F32) / cast(parameter_at(op, 1, at), DataType::F32);
    if (quotient_type == DataType::F16) steps = apply(Op::RoundHalf, steps);
    steps = apply(Op::Rint, steps);
    if (op.has_input(2)) steps = steps + cast(parameter_at(op, 2, at), DataType::F32);
    return cast(
        min(max(steps, cast(lowest(type), DataType::F32)), cast(highest(type), DataType::F32)),
        type);
  });
}

void dequantise(Lowering& op) {
  const Value x = op.input(0);
  require(is_integer(x.type), "cannot dequantise {}", name_of(x.type));
  const DataType type = output_type(op.node, op.float_input(1).type);
  const Value steps = op.map(type, x.shape, [&](const Indices& at) {
    return op.has_input(2) ? cast(x(at), type) - cast(parameter_at(op, 2, at), type)
                           : cast(x(at), type);
  });
  Value real = op.map(type, x.shape, [&](const Indices& at) {
    return steps(at) * cast(parameter_at(op, 1, at), type);
  });
  const Value scales = op.input(1);
  if (size_of(x.type) == 1 && scales.type == type && x.size() > 0 &&
      op.node.integer("block_size", 0) == 0) {
    Extents shape(x.rank(), 1);
    if (scales.size() > 1) shape[x.axis(op.node.integer("axis", 1))] = scales.size();
    real.factored = std::make_shared<Factored>(Factored{steps, op.reshape(scales, shape)});
  }
  op.set_output(0, real);
}

void quantise_dynamically(Lowering& op) {
  const Value x = op.float_input(0);
  const Value least = op.call("ReduceMin", {x}, {{"keepdims", 0}});
  const Value most = op.call("ReduceMax", {x}, {{"keepdims", 0}});
  const Value scale = op.map(x.type, {}, [&](const Indices&) {
    const Expr span = max(most.scalar(), 0) - min(least.scalar(), 0);
    return select(equal(span, 0), like(span, 1), span / 255);
  });
  const Value zero = op.map(DataType::U8, {}, [&](const Indices&) {
    return cast(apply(Op::Rint, clamp(-min(least.scalar(), 0) / scale.scalar(), 0, 255)),
                DataType::U8);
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
