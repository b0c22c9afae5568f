// Functions of several tensors, element by element, with broadcasting.
#include "graph/ops/checks.h"

namespace ocellus {
namespace {

using BinaryFormula = std::function<Expr(const Expr& a, const Expr& b, const Node& node)>;

/// Before opset 7, `axis` places the second input's axes among the first's.
Value align(Lowering& op, const Value& b, int axis, int rank) {
  require(axis + b.rank() <= rank, "shape {} does not fit at axis {}", to_string(b.shape), axis);
  return op.map(b.type, concatenate(b.shape, Extents(rank - axis - b.rank(), 1)),
                [&](const Indices& at) { return b(slice(at, 0, b.rank())); });
}

Value combine(Lowering& op, const Value& a, const Value& b, DataType type,
              const BinaryFormula& formula) {
  return op.map(type, broadcast_shapes(a.shape, b.shape), [&](const Indices& at) {
    return formula(a.broadcast(at), b.broadcast(at), op.node);
  });
}

Operator binary(const BinaryFormula& formula, std::vector<AttributeRule> attributes = {},
                std::optional<DataType> type = {}) {
  return {2, concatenate(std::move(attributes), {"broadcast", "axis"}), [=](Lowering& op) {
            const Value a = op.input(0);
            Value b = op.input(1);
            if (op.node.flag("broadcast") && op.node.has("axis")) {
              b = align(op, b, a.axis(op.node.integer("axis")), a.rank());
            }
            op.set_output(0, combine(op, a, b, type.value_or(a.type), formula));
          }};
}

Operator dividing(Operator definition) {
  definition.lower = [divide = definition.lower](Lowering& op) {
    divide(op);
    if (op.input(0).size() > 0) check_divisor(op, op.input(1));
  };
  return definition;
}

BinaryFormula plain(Op op, bool swapped = false) {
  return [=](const Expr& a, const Expr& b, const Node&) {
    return swapped ? apply(op, b, a) : apply(op, a, b);
  };
}

Value fold_inputs(Lowering& op, Op fold) {
  Value result = op.input(0);
  for (int i = 1; i < op.input_count(); ++i) {
    result = combine(
        op, result, op.input(i), result.type, [fold](const Expr& a, const Expr& b, const Node&) {
          const Expr both = apply(fold, a, b);
          return fold == Op::Add || !is_float(a->type) ? both : select(is_nan(b), b, both);
        });
  }
  return result;
}

Operator variadic(Op fold) {
  return {{1, Arity::kAny}, {}, [fold](Lowering& op) { op.set_output(0, fold_inputs(op, fold)); }};
}

void mean(Lowering& op) {
  const Value sum = fold_inputs(op, Op::Add);
  op.output(sum.type, sum.shape, [&](const Indices& at) { return sum(at) / op.input_count(); });
}

/// By squaring, which is exact where pow() on a device need not be.
Expr integer_power(Expr base, const Expr& exponent) {
  const Expr bits = apply(Op::Abs, exponent);
  Expr result = like(base, 1);
  for (int place = 0; place < 31; ++place) {
    result = select(equal(bits & (1 << place), 0), result, result * base);
    base = base * base;
  }
  return select(exponent < 0, 1 / result, result);
}

Expr power(const Expr& base, const Expr& exponent, const Node& /*node*/) {
  if (is_float(base->type)) return apply(Op::Pow, base, cast(exponent, base->type));
  Expr whole = integer_power(base, cast(exponent, DataType::I32));
  if (!is_float(exponent->type)) return whole;
  const Expr real = apply(Op::Pow, cast(base, exponent->type), exponent);
  return select(equal(apply(Op::Floor, exponent), exponent), whole, cast(real, base->type));
}

Expr modulo(const Expr& a, const Expr& b, const Node& node) {
  Expr rest = a % b;
  if (node.flag("fmod")) return rest;
  const Expr signs_differ = apply(Op::Xor, rest < 0, b < 0);
  return select(signs_differ & ~equal(rest, 0), rest + b, rest);
}

Expr shift(const Expr& a, const Expr& b, const Node& node) {
  return apply(node.text("direction") == "LEFT" ? Op::ShiftLeft : Op::ShiftRight, a, b);
}

void parametric_relu(Lowering& op) {
  const Value x = op.input(0);
  Value slope = op.input(1);
  if (op.node.opset < 7 && slope.rank() == 1 && x.rank() > 1) slope = align(op, slope, 1, x.rank());
  op.set_output(0, combine(op, x, slope, x.type, [](const Expr& a, const Expr& b, const Node&) {
                  return select(a < 0, a * b, a);
                }));
}

void where(Lowering& op) {
  const Value condition = op.input(0);
  const Value yes = op.input(1);
  const Value no = op.input(2);
  op.output(yes.type, broadcast_shapes(condition.shape, broadcast_shapes(yes.shape, no.shape)),
            [&](const Indices& at) {
              return select(condition.broadcast(at), yes.broadcast(at), no.broadcast(at));
            });
}

}  // namespace

void add_arithmetic(Operators& table) {
  const auto comparison = [](Op op, bool swapped) {
    return binary(plain(op, swapped), {}, DataType::Bool);
  };
  table.insert({
      {"Add", binary(plain(Op::Add))},
      {"Sub", binary(plain(Op::Sub))},
      {"Mul", binary(plain(Op::Mul))},
      {"Div", dividing(binary(plain(Op::Div)))},
      {"And", binary(plain(Op::And))},
      {"Or", binary(plain(Op::Or))},
      {"Xor", binary(plain(Op::Xor))},
      {"BitwiseAnd", binary(plain(Op::And))},
      {"BitwiseOr", binary(plain(Op::Or))},
      {"BitwiseXor", binary(plain(Op::Xor))},
      {"Pow", binary(power)},
      {"Mod", dividing(binary(modulo, {"fmod"}))},
      {"BitShift", binary(shift, {required(one_of("direction", {"LEFT", "RIGHT"}))})},
      {"Equal", comparison(Op::Equal, false)},
      {"Less", comparison(Op::Less, false)},
      {"LessOrEqual", comparison(Op::LessEqual, false)},
      {"Greater", comparison(Op::Less, true)},
      {"GreaterOrEqual", comparison(Op::LessEqual, true)},
      {"Sum", variadic(Op::Add)},
      {"Min", variadic(Op::Min)},
      {"Max", variadic(Op::Max)},
      {"Mean", {{1, Arity::kAny}, {}, mean}},
      {"PRelu", {2, {}, parametric_relu}},
      {"Where", {3, {}, where}},
  });
}

}  // namespace ocellus
