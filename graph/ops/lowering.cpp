#include "graph/ops/lowering.h"

#include <algorithm>

namespace ocellus {

Expr Value::operator()(const Indices& at) const {
  require(at.size() == shape.size(), "an input has shape {}, where rank {} is needed",
          to_string(shape), at.size());
  if (size() == 0) return number(type, 0);
  Indices inside;
  for (int i = 0; i < rank(); ++i) inside.push_back(to_index(at[i], {0, shape[i] - 1}));
  return load(id, type, std::move(inside));
}

Expr Value::broadcast(const Indices& at) const {
  // Clamping is what pins an axis of one element.
  return (*this)(slice(at, at.size() - std::min(at.size(), shape.size())));
}

Expr Value::flat(const Expr& position) const { return (*this)(unflatten(position, shape)); }

Expr Value::scalar() const {
  require(size() == 1, "an input has shape {}, where one element is needed", to_string(shape));
  return flat(index(0));
}

int Value::axis(int64_t position) const { return normalise_axis(position, rank()); }

Expr position_in(const Expr& stored, const Extent& extent) {
  require(is_integer(stored->type), "indices must be integers, not {}", name_of(stored->type));
  const Expr position = to_index(stored, {-extent, extent - 1});
  return to_index(select(position < 0, position + extent, position), {0, max(extent - 1, 0)});
}

int normalise_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normalise_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> result;
  for (const int64_t axis : axes) {
    const int normal = normalise_axis(axis, rank);
    require(std::ranges::count(result, normal) == 0, "axis {} is named twice", axis);
    result.push_back(normal);
  }
  return result;
}

Extents broadcast_shapes(const Extents& a, const Extents& b) {
  Extents result = a.size() > b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Extent x = exact(a[a.size() - back]);
    const Extent y = exact(b[b.size() - back]);
    const bool stretches_x = x.is(1) || (!y.is(1) && x != y && x == 1);
    require(stretches_x || y.is(1) || x == y || y == 1, "shapes {} and {} do not broadcast",
            to_string(exact(a)), to_string(exact(b)));
    result[result.size() - back] = stretches_x ? b[b.size() - back] : a[a.size() - back];
  }
  return result;
}

Lowering::Lowering(Surroundings& surroundings, const Node& graph_node, int position,
                   std::vector<Operand> inputs)
    : node(graph_node),
      surroundings_(surroundings),
      program_(surroundings.program()),
      position_(position),
      inputs_(std::move(inputs)),
      outputs_(graph_node.outputs.size()) {}

Operand Lowering::operand(int position) const {
  return position < input_count() ? inputs_[position] : std::nullopt;
}

bool Lowering::has_input(int position) const {
  return position < input_count() && inputs_[position].has_value();
}

Value Lowering::input(int position) const {
  if (position < input_count()) {
    if (const auto& value = inputs_[position]) return *value;
  }
  fail(ErrorCode::InvalidModel, "input {} is missing", position);
}

Value Lowering::float_input(int position) const {
  Value value = input(position);
  require(is_float(value.type), "input '{}' is {}, but must be a float type", node.inputs[position],
          name_of(value.type));
  return value;
}

Value Lowering::input_of_rank(int position, int rank, bool or_more) const {
  Value value = input(position);
  require(value.rank() == rank || (or_more && value.rank() > rank),
          "input '{}' has shape {}, but needs rank {}{}", node.inputs[position],
          to_string(value.shape), rank, or_more ? " or more" : "");
  return value;
}

Extents Lowering::known_sizes(int position) const {
  const Value value = input(position);
  require(!is_float(value.type), "input '{}' is {}, but must hold integers", node.inputs[position],
          name_of(value.type));
  return known_sizes(value);
}

std::vector<int64_t> Lowering::known_integers(int position) const {
  return pin(known_sizes(position));
}

int64_t Lowering::known_integer(int position) const { return known_size(position).pin(); }

Extent Lowering::known_size(int position) const {
  const Extents values = known_sizes(position);
  require(values.size() == 1, "input '{}' must have one element, not {}", node.inputs[position],
          values.size());
  return values[0];
}

std::optional<std::vector<int64_t>> Lowering::integers(std::string_view attribute,
                                                       int position) const {
  if (node.has(attribute)) return node.integers(attribute);
  if (has_input(position)) return known_integers(position);
  return std::nullopt;
}

Value Lowering::constant(const Tensor& data) {
  return {program_.add_constant(data), data.type(), data.shape()};
}

Value Lowering::list(DataType type, const Shape& shape, const Extents& numbers) {
  if (is_fixed(numbers)) return constant(make_integer_tensor(type, shape, fixed(numbers)));
  // As indices where they fit, since those stay in their simplest form.
  const bool are_indices = std::ranges::all_of(numbers, [](const Extent& number) {
    return number.present() >= -kMaxElements && number.present() <= kMaxElements;
  });
  const auto element = [&](const Extent& number) {
    if (are_indices) return index(number);
    return number.is_fixed() ? literal(type, {number.present()}) : cast(index(number), type);
  };
  return map(type, shape, [&](const Indices& at) {
    Expr chosen = element(numbers[0]);
    for (int i = 1; i < std::ssize(numbers); ++i)
      chosen = select(equal(flatten(at, shape), i), element(numbers[i]), chosen);
    return chosen;
  });
}

Value Lowering::declare(DataType type, const Extents& shape) {
  if (element_count(shape) == 0) {
    // Nothing loads from it, so its other extents stay open.
    const Extents dimensions = as_dimensions(shape);
    Value empty = constant(allocate(type, present(dimensions)).tensor);
    slot(empty).shape = empty.shape = dimensions;
    return empty;
  }
  // Between nodes an f16 tensor is kept as f32: no less exact, and no conversions.
  return {program_.add_tensor(value_type(type), shape), type, as_dimensions(shape)};
}

Value Lowering::map(DataType type, const Extents& shape, const ElementRule& element) {
  Value result = declare(type, shape);
  write(result, Extents(shape.size(), 0), shape, element);
  return result;
}

void Lowering::write(const Value& target, const Extents& origin, const Extents& extents,
                     const ElementRule& element) {
  if (const Expr& unknown = surroundings_.placeholder())
    return add({Map{}, target.id, {}, {}, unknown});
  if (element_count(extents) == 0) return;
  const Indices at = variables_for(extents);
  Indices store;
  for (size_t axis = 0; axis < at.size(); ++axis) store.push_back(at[axis] + origin[axis]);
  const Expr value = element(at);
  require(value->is_index || value->type == value_type(target.type),
          "the inputs have different types, {} and {}", name_of(target.type), name_of(value->type));
  add({Map{}, target.id, as_dimensions(extents), store, cast(value, target.type)});
}

void Lowering::add(Primitive primitive) {
  if (element_count(primitive.extents) == 0) return;
  primitive.extents = as_dimensions(primitive.extents);
  primitive.nodes = {position_};
  program_.primitives.push_back(std::move(primitive));
  next_variable_ = kFirstBoundVariable;
}

void Lowering::offer_serial_form(Primitive::Kind special) {
  Primitive& last = program_.primitives.back();
  last.serial_form = std::make_shared<const Primitive>(
      Primitive{std::move(special), last.output, last.extents, last.store, {}, last.nodes});
  next_variable_ = kFirstBoundVariable;
}

Value Lowering::reshape(const Value& x, const Extents& shape) {
  require(element_count(shape) == x.size(), "cannot reshape {} to {}", to_string(x.shape),
          to_string(shape));
  return map(x.type, shape, [&](const Indices& at) { return x.flat(flatten(at, shape)); });
}

std::vector<Value> Lowering::call_for(size_t outputs, const std::string& op,
                                      std::vector<Operand> inputs, Attributes attributes,
                                      int opset) {
  Node part{.op = op,
            .outputs = {outputs, "result"},
            .attributes = std::move(attributes),
            .opset = opset};
  while (part.inputs.size() < inputs.size())
    part.inputs.push_back(fmt::format("{} of {}", part.inputs.size(), op));
  Lowering inner(surroundings_, part, position_, std::move(inputs));
  checked_operator(part).lower(inner);
  std::vector<Value> results;
  for (const Operand& result : inner.outputs()) results.push_back(result.value_or(Value()));
  return results;
}

Value Lowering::call(const std::string& op, std::vector<Operand> inputs, Attributes attributes) {
  return call_for(1, op, std::move(inputs), std::move(attributes))[0];
}

Attributes Lowering::attributes(const std::vector<std::string_view>& names) const {
  Attributes chosen = node.attributes;
  std::erase_if(chosen,
                [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  return chosen;
}

Expr Lowering::reduce_up_to(Op fold, const Expr& count,
                            const std::function<Expr(const Expr&)>& term) {
  if (count == index(1)) return term(index(0));
  if (next_variable_ == kVariableCount) fail(ErrorCode::Unsupported, "it has too many axes");
  const int id = next_variable_++;
  // At least 1, so that the plan also serves the sizes at which the loop is empty.
  const Expr body =
      term(variable(id, count->range.high <= 0 ? Extent(0) : max(highest_of(count), 1)));
  if (count->range.high <= 0) return identity_of(fold, body->type);
  return ocellus::reduce(fold, id, body, count);
}

Expr Lowering::reduce(Op fold, const Extents& extents, const ElementRule& term) {
  return reduce_up_to(fold, index(element_count(extents)),
                      [&](const Expr& step) { return term(unflatten(step, extents)); });
}

Expr Lowering::reduce_nested(Op fold, const Extents& extents, const ElementRule& term) {
  if (extents.empty()) return term({});
  return reduce_up_to(fold, index(extents[0]), [&](const Expr& step) {
    return reduce_nested(fold, slice(extents, 1),
                         [&](const Indices& rest) { return term(concatenate({step}, rest)); });
  });
}

bool Lowering::wants_output(int position) const {
  return position < std::ssize(node.outputs) && !node.outputs[position].empty();
}

void Lowering::set_output(int position, const Value& value) {
  if (wants_output(position)) outputs_[position] = value;
}

void Lowering::output(DataType type, const Extents& shape, const ElementRule& element) {
  set_output(0, map(type, shape, element));
}

}  // namespace ocellus
