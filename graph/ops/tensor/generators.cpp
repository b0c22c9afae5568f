// Operators that make a tensor from attributes, shapes or a few numbers.
#include <algorithm>
#include <cmath>

#include "graph/interpreter/row_evaluator.h"
#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

Tensor integer_list(const std::vector<int64_t>& values) {
  return make_integer_tensor(DataType::I64, {std::ssize(values)}, values);
}

Tensor constant_value(const Node& node) {
  if (node.has("value_int")) {
    return make_integer_tensor(DataType::I64, {}, {node.integer("value_int")});
  }
  if (node.has("value_ints")) return integer_list(node.integers("value_ints"));
  if (node.has("value_float")) return make_tensor(DataType::F32, {}, {node.real("value_float")});
  if (!node.has("value_floats")) return node.tensor("value");
  const std::vector<float> values = node.reals("value_floats");
  return Tensor(TensorView(values.data(), {std::ssize(values)}));
}

void constant_of_shape(Lowering& op) {
  const Tensor value =
      op.node.has("value") ? op.node.tensor("value") : make_tensor(DataType::F32, {}, {0});
  require(value.size() == 1, "'value' must have one element, not {}", value.size());
  op.output(value.type(), op.known_sizes(0), [&](const Indices&) { return element_of(value, 0); });
}

void shape_of(Lowering& op) {
  const Value x = op.input(0);
  const auto place = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = place(op.node.integer("start", 0));
  const int64_t end = std::max(start, place(op.node.integer("end", x.rank())));
  const Extents listed = exact(slice(x.shape, start, end));
  op.set_output(0, op.list(DataType::I64, {std::ssize(listed)}, listed));
}

void size_of_input(Lowering& op) {
  op.set_output(0, op.list(DataType::I64, {}, {exact(op.input(0).size())}));
}

void eye_like(Lowering& op) {
  const Value x = op.input_of_rank(0, 2);
  const int64_t diagonal = std::clamp(op.node.integer("k", 0), -kMaxElements, kMaxElements);
  const DataType type = from_onnx_type(op.node.integer("dtype", to_onnx_type(x.type)));
  op.output(type, x.shape,
            [&](const Indices& at) { return cast(equal(at[0] + diagonal, at[1]), type); });
}

bool fits_an_index(const Extent& x) { return x > -kMaxElements && x < kMaxElements; }

Expr step_of_range(const Lowering& op) { return element_of(op.known(op.input(2)), 0); }

/// Of an integer range. Its ends may be too large for sizes, and too far apart for their type.
Expr count_integers(const Lowering& op, const Expr& step) {
  require(step->integer != 0, "the range has no end: its step is 0");
  const bool ascends = step->integer > 0;
  const Expr low = op.input(ascends ? 0 : 1).scalar();
  const Expr high = op.input(ascends ? 1 : 0).scalar();
  const Expr span = cast(high, DataType::U64) - cast(low, DataType::U64);
  const Expr stride = ascends ? cast(step, DataType::U64) : -cast(step, DataType::U64);
  const Expr steps = min((span - 1) / stride, kMaxElements) + 1;
  return cast(select(low < high, steps, like(steps, 0)), DataType::I64);
}

Expr whole_steps(const Expr& steps) {
  return cast(select(is_nan(steps), like(steps, INFINITY), max(apply(Op::Ceil, steps), 0)),
              DataType::I64);
}

/// The count; or for floats the distance between the ends, if the host must divide that.
std::vector<Value> count_range(Lowering& op) {
  const DataType type = op.input(0).type;
  for (int position = 0; position < 3; ++position) {
    require(op.input(position).size() == 1, "input {} must have one element", position);
    require(value_type(op.input(position).type) == value_type(type),
            "its inputs have different types");
  }
  const auto only = [&](const Expr& value) {
    return std::vector{op.map(value->type, {}, [&](const Indices&) { return value; })};
  };
  const Expr step = step_of_range(op);
  if (is_integer(type)) return only(count_integers(op, step));
  const Expr span = op.input(1).scalar() - op.input(0).scalar();
  // The division must be as exact as in doubles, which a device may not have.
  if (op.around().is_known(op.input(0)) && op.around().is_known(op.input(1)))
    return only(whole_steps(cast(span, DataType::F64) / step->real));
  int exponent = 0;
  return only(std::abs(std::frexp(step->real, &exponent)) == 0.5
                  ? whole_steps(span * (1 / step->real))
                  : span);
}

/// Whether an integer range can be computed as indices are, from run-time sizes.
bool is_range_of_indices(Lowering& op, const Expr& step) {
  return fits_an_index(step->integer) && op.around().is_known(op.input(0)) &&
         op.around().is_known(op.input(1)) && fits_an_index(op.known_size(0)) &&
         fits_an_index(op.known_size(1));
}

void range(Lowering& op) {
  const DataType type = op.input(0).type;
  const Expr step = step_of_range(op);
  const bool has_indices = is_integer(type) && is_range_of_indices(op, step);
  Extent count;
  if (has_indices) {
    const Extent span = op.known_size(1) - op.known_size(0);
    count = ceil_div(max(step->integer > 0 ? span : -span, 0), std::abs(step->integer));
  } else if (is_float(op.counted(0).type)) {
    const Expr span = cast(element_of(op.known(op.counted(0)), 0), DataType::F64);
    count = extent_from(whole_steps(span / step->real));
  } else {
    count = op.known_sizes(op.counted(0))[0];
  }
  require(count <= kMaxElements, "the range has no end, or too many elements");
  if (has_indices && !count.is_fixed()) {
    const Extent start = op.known_size(0);
    return op.output(type, {count},
                     [&](const Indices& at) { return at[0] * step->integer + start; });
  }
  op.output(type, {count},
            [&](const Indices& at) { return op.input(0).scalar() + cast(at[0], type) * step; });
}

}  // namespace

void add_generators(Operators& table) {
  table.insert({
      {"Constant",
       {0,
        {"value", "value_int", "value_ints", "value_float", "value_floats"},
        [](Lowering& op) { op.set_output(0, op.constant(constant_value(op.node))); }}},
      {"ConstantOfShape", sized_by({0}, {1, {"value"}, constant_of_shape})},
      {"Shape", of_shapes({1, {"start", "end"}, shape_of})},
      {"EyeLike", {1, {"k", "dtype"}, eye_like}},
      {"Size", of_shapes({1, {}, size_of_input})},
      {"Range", counted_by({1, count_range}, sized_by({2}, {3, {"stash_type"}, range}))},
  });
  set_emptiness(table, Emptiness::Kept, {"ConstantOfShape", "Range"});
  set_emptiness(table, Emptiness::Handled, {"Shape", "Size"});
}

}  // namespace ocellus
