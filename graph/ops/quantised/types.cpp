// The rules by which operators hand a quantised type on to their results.
#include "graph/ops/quantised/types.h"

#include <algorithm>

namespace ocellus {
namespace {

/// Gives the node's result, which its plain lowering has written, a type made from its inputs'.
void set_result_type(Lowering& op, Quantisation type, bool follows_arithmetic = false) {
  const Operand result = op.outputs()[0];
  if (!result) return;
  type.nodes.push_back(op.position());
  type.follows_arithmetic = follows_arithmetic;
  op.set_output(0, with_quantisation(*result, std::move(type)));
}

Shape transposed_order(const Node& node, int rank) {
  Shape order;
  for (int axis = rank; axis-- > 0;) order.push_back(axis);
  order = node.integers("perm", order);
  for (int64_t& axis : order) axis = normalise_axis(axis, rank);
  return order;
}

Lower moving(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    const Value x = op.input(0);
    Quantisation type = quantisation_of(x);
    const Operand result = op.outputs()[0];
    const bool transposes = op.node.op == "Transpose";
    // A reshape would lose the axis of a tensor's scales.
    const bool stays_tensor =
        type.tensor() != nullptr && (transposes || type.tensor()->is_per_tensor());
    if (!result || !(stays_tensor || type.is_rescalable)) return;
    type.movements.push_back({.shape = result->shape});
    if (transposes) type.movements.back().order = transposed_order(op.node, x.rank());
    set_result_type(op, std::move(type));
  };
}

/// Of a Clip. NaN if only a run tells it.
double limit_of(const Lowering& op, const char* attribute, int input, double otherwise) {
  if (!op.has_input(input)) return op.node.has(attribute) ? op.node.real(attribute) : otherwise;
  const std::optional<Tensor> known = op.around().cheap_constant(op.input(input));
  return known && !op.node.has(attribute) ? to_doubles(*known)[0] : NAN;
}

Lower clamping(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    Quantisation type = quantisation_of(op.input(0));
    if (!type.is_rescalable) return;
    const double low = limit_of(op, "min", 1, op.node.op == "Relu" ? 0 : -HUGE_VAL);
    const double high = limit_of(op, "max", 2, HUGE_VAL);
    if (!(low <= high)) return;
    const Interval before = type.clamp.value_or(Interval());
    type.clamp = Interval{std::clamp(before.low, low, high), std::clamp(before.high, low, high)};
    set_result_type(op, std::move(type));
  };
}

bool can_be_summed(const Quantisation& type) {
  return type.is_rescalable && Interval().lies_within(type.clamp.value_or(Interval()));
}

Lower combining(const Lower& plain) {
  return [plain](Lowering& op) {
    plain(op);
    const Value a = op.input(0);
    const Value b = op.input(1);
    const Quantisation& first = quantisation_of(a);
    const Quantisation& second = quantisation_of(b);
    const bool takes_tensors = first.tensor() != nullptr && second.tensor() != nullptr;
    if (op.node.op != "Mul" && can_be_summed(first) && can_be_summed(second)) {
      set_result_type(op,
                      {.source = QuantisedSum{a.quantisation, b.quantisation, op.node.op == "Sub"},
                       .nodes = concatenate(first.nodes, second.nodes),
                       .is_rescalable = true},
                      takes_tensors);
    } else if (takes_tensors) {
      set_result_type(op, {}, /*follows_arithmetic=*/true);
    }
  };
}

}  // namespace

std::optional<int> Quantisation::scale_axis() const {
  const auto& own = std::get<QuantisedTensor>(source);
  if (own.scale.size() == 1) return std::nullopt;
  int axis = own.values.axis(own.axis);
  for (const Movement& movement : movements) {
    const Shape& order = movement.order.value();
    axis = static_cast<int>(std::ranges::find(order, axis) - order.begin());
  }
  return axis;
}

const Quantisation& quantisation_of(const Value& x) {
  // Never destroyed, like the table of operators.
  static const Quantisation& none = *new Quantisation;
  return x.quantisation ? *x.quantisation : none;
}

Value with_quantisation(Value x, Quantisation type) {
  x.quantisation = std::make_shared<const Quantisation>(std::move(type));
  return x;
}

Value apply_movements(Lowering& op, Value x, const std::vector<Movement>& movements) {
  for (const auto& [order, shape] : movements)
    x = order ? op.call("Transpose", {x}, {{"perm", *order}}) : op.reshape(x, shape);
  return x;
}

void absorb_nodes_of(Lowering& op, const Quantisation& type) {
  for (const int node : type.nodes)
    op.around().program().primitives.back().absorb_nodes({.nodes = {node}});
}

void inherit_quantisation(Value& result, const std::vector<Operand>& inputs,
                          const std::function<int()>& count_readers) {
  const auto follows = [](const Operand& x) { return x && quantisation_of(*x).follows_arithmetic; };
  if (!follows(result) && !(is_float(result.type) && std::ranges::any_of(inputs, follows))) return;
  Quantisation type = quantisation_of(result);
  type.follows_arithmetic = true;
  // Readers that each went back to a layer's sums would leave those in memory.
  type.is_rescalable = type.is_rescalable && count_readers() <= 1;
  result = with_quantisation(result, std::move(type));
}

void wrap_operators(Operators& table, Lower (*wrapper)(const Lower&),
                    std::initializer_list<const char*> names) {
  for (const char* name : names) table.at(name).lower = wrapper(table.at(name).lower);
}

void add_quantised_types(Operators& table) {
  wrap_operators(table, moving, {"Transpose", "Reshape", "Flatten"});
  wrap_operators(table, clamping, {"Relu", "Clip"});
  wrap_operators(table, combining, {"Add", "Sub", "Mul"});
}

}  // namespace ocellus
