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

/// An i64 tensor of `shape` that holds the `sizes`.
Value list_sizes(Lowering& op, const Extents& sizes, const Shape& shape) {
  if (is_fixed(sizes)) return op.constant(make_integer_tensor(DataType::I64, shape, fixed(sizes)));
  return op.map(DataType::I64, shape, [&](const Indices& at) {
    Expr size = index(sizes[0]);
    for (int i = 1; i < std::ssize(sizes); ++i)
      size = select(equal(at[0], i), index(sizes[i]), size);
    return size;
  });
}

void shape_of(Lowering& op) {
  const Value x = op.input(0);
  const auto place = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = place(op.node.integer("start", 0));
  const int64_t end = std::max(start, place(op.node.integer("end", x.rank())));
  const Extents listed = slice(x.shape, start, end);
  op.set_output(0, list_sizes(op, listed, {std::ssize(listed)}));
}

void size_of_input(Lowering& op) { op.set_output(0, list_sizes(op, {op.input(0).size()}, {})); }

void eye_like(Lowering& op) {
  const Value x = op.input_of_rank(0, 2);
  const int64_t diagonal = std::clamp(op.node.integer("k", 0), -kMaxElements, kMaxElements);
  const DataType type = from_onnx_type(op.node.integer("dtype", to_onnx_type(x.type)));
  op.output(type, x.shape,
            [&](const Indices& at) { return cast(equal(at[0] + diagonal, at[1]), type); });
}

bool fits_an_index(const Extent& x) { return x > -kMaxElements && x < kMaxElements; }

/// Whether an integer range can be computed as indices are, from run-time sizes.
bool is_range_of_indices(Lowering& op, const Expr& step) {
  // A start that only a run gives may be a time, which must not be compiled in.
  return fits_an_index(step->integer) && op.around().is_known(op.input(0)) &&
         fits_an_index(op.known_size(0)) && fits_an_index(op.known_size(1));
}

/// Of any other. Its ends may be too large for sizes, and too far apart for their type.
Extent count_wide_range(Lowering& op, const Expr& step) {
  const Value count = op.map(DataType::I64, {}, [&](const Indices&) {
    const bool ascends = step->integer > 0;
    const Expr low = op.input(ascends ? 0 : 1).scalar();
    const Expr high = op.input(ascends ? 1 : 0).scalar();
    const Expr span = cast(high, DataType::U64) - cast(low, DataType::U64);
    const Expr stride = ascends ? cast(step, DataType::U64) : -cast(step, DataType::U64);
    const Expr steps = min((span - 1) / stride, kMaxElements) + 1;
    return cast(select(low < high, steps, like(steps, 0)), DataType::I64);
  });
  return op.known_sizes(count)[0];
}

/// Nothing if the count cannot be a run-time size.
std::optional<Extent> count_float_range(Lowering& op, const Expr& step) {
  const Value start = op.input(0);
  const Value end = op.input(1);
  // The division must be as exact as in doubles, which a device may not have.
  const bool is_on_host = op.around().is_known(start) && op.around().is_known(end);
  int exponent = 0;
  if (!is_on_host && std::abs(std::frexp(step->real, &exponent)) != 0.5) return std::nullopt;
  const Value count = op.map(DataType::I64, {}, [&](const Indices&) {
    const Expr span = end.scalar() - start.scalar();
    const Expr steps =
        is_on_host ? cast(span, DataType::F64) / step->real : span * (1 / step->real);
    return cast(select(is_nan(steps), like(steps, INFINITY), max(apply(Op::Ceil, steps), 0)),
                DataType::I64);
  });
  return op.known_sizes(count)[0];
}

void range(Lowering& op) {
  const DataType type = op.input(0).type;
  for (int position = 0; position < 3; ++position) {
    require(op.input(position).size() == 1, "input {} must have one element", position);
    require(value_type(op.input(position).type) == value_type(type),
            "its inputs have different types");
  }
  const auto known = [&](int position) { return element_of(op.known(op.input(position)), 0); };
  const Expr step = known(2);
  require(!is_integer(type) || step->integer != 0, "the range has no end: its step is 0");
  const bool has_indices = is_integer(type) && is_range_of_indices(op, step);
  std::optional<Extent> count;
  if (has_indices) {
    const Extent span = op.known_size(1) - op.known_size(0);
    count = ceil_div(max(step->integer > 0 ? span : -span, 0), std::abs(step->integer));
  } else {
    count = is_integer(type) ? count_wide_range(op, step) : count_float_range(op, step);
  }
  if (!count) {
    const double steps =
        std::ceil(cast(known(1) - known(0), DataType::F64)->real / cast(step, DataType::F64)->real);
    count = steps <= kMaxElements ? static_cast<int64_t>(std::max(steps, 0.0)) : INT64_MAX;
  }
  require(*count <= kMaxElements, "the range has no end, or too many elements");
  if (has_indices && !count->is_fixed()) {
    const Extent start = op.known_size(0);
    return op.output(type, {*count},
                     [&](const Indices& at) { return at[0] * step->integer + start; });
  }
  op.output(type, {*count},
            [&](const Indices& at) { return op.input(0).scalar() + cast(at[0], type) * step; });
}

}  // namespace

void add_generators(Operators& table) {
  table.insert({
      {"Constant",
       {0,
        {"value", "value_int", "value_ints", "value_float", "value_floats"},
        [](Lowering& op) { op.set_output(0, op.constant(constant_value(op.node))); }}},
      {"ConstantOfShape", {1, {"value"}, constant_of_shape}},
      {"Shape", {1, {"start", "end"}, shape_of}},
      {"EyeLike", {1, {"k", "dtype"}, eye_like}},
      {"Size", {1, {}, size_of_input}},
      {"Range", {3, {"stash_type"}, range}},
  });
}

}  // namespace ocellus
