// Functions of one tensor, element by element.
#include <cmath>
#include <numbers>

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

using Formula = std::function<Expr(const Expr& x, const Node& node)>;

/// The result has the input's type, unless `type` gives another.
Operator unary(const Formula& formula, std::vector<AttributeRule> attributes = {},
               std::optional<DataType> type = {}) {
  return {1, std::move(attributes),
          [=](Lowering& op) {
            const Value x = op.input(0);
            op.output(type.value_or(x.type), x.shape,
                      [&](const Indices& at) { return formula(x(at), op.node); });
          },
          1, formula};
}

Expr sigmoid(const Expr& x) { return 1 / (apply(Op::Exp, -x) + 1); }

Expr softplus(const Expr& x) {
  return max(x, 0) + apply(Op::Log1p, apply(Op::Exp, -apply(Op::Abs, x)));
}

Expr gelu(const Expr& x, const Node& node) {
  if (node.text("approximate", "none") == "none") {
    return x * 0.5 * (apply(Op::Erf, x * (1 / std::numbers::sqrt2)) + 1);
  }
  constexpr double kRootTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (apply(Op::Tanh, (x + x * x * x * 0.044715) * kRootTwoOverPi) + 1);
}

Expr shrink(const Expr& x, const Node& node) {
  const Expr real = is_float(x->type) ? x : cast(x, DataType::F32);
  const float threshold = node.real("lambd", 0.5F);
  const float bias = node.real("bias", 0.0F);
  const Expr above = select(real > threshold, real - bias, like(real, 0));
  return cast(select(real < -threshold, real + bias, above), x->type);
}

Expr is_infinite(const Expr& x, const Node& node) {
  return (equal(x, highest(x->type)) & boolean(node.flag("detect_positive", true))) |
         (equal(x, lowest(x->type)) & boolean(node.flag("detect_negative", true)));
}

void clip(Lowering& op) {
  const Value x = op.input(0);
  op.output(x.type, x.shape, [&](const Indices& at) {
    Expr y = x(at);
    if (op.node.has("min")) y = max(y, op.node.real("min"));
    if (op.has_input(1)) y = max(y, op.input(1).scalar());
    if (op.node.has("max")) y = min(y, op.node.real("max"));
    if (op.has_input(2)) y = min(y, op.input(2).scalar());
    return y;
  });
}

/// The second input, times an activation of the first.
Operator gated(const char* activation, const AttributeRule& attribute) {
  return {2, {attribute}, [activation](Lowering& op) {
            op.set_output(0, op.call("Mul", {op.call(activation, {op.input(0)}, op.node.attributes),
                                             op.input(1)}));
          }};
}

void cast_to(Lowering& op, DataType type) {
  const Value x = op.input(0);
  op.output(type, x.shape, [&](const Indices& at) {
    if (type != DataType::F16 || x.type == type) return cast(x(at), type);
    return cast(apply(Op::RoundHalf, is_float(x.type) ? x(at) : cast(x(at), type)), type);
  });
}

/// An f32, rounded to 8 significant bits with ties to even. Every product here is exact, so the
/// result is the same however a device contracts or widens its arithmetic.
Expr round_to_bfloat(const Expr& x) {
  constexpr int kLeastExponent = -126;
  const Expr is_small = apply(Op::Abs, x) < 1;
  Expr mantissa = select(is_small, x * std::ldexp(1.0, -kLeastExponent), x);
  Expr power = select(is_small, like(x, std::ldexp(1.0, kLeastExponent)), like(x, 1));
  for (int shift = 64; shift > 0; shift /= 2) {
    const Expr is_large = apply(Op::Abs, mantissa) >= std::ldexp(1.0, shift);
    mantissa = select(is_large, mantissa * std::ldexp(1.0, -shift), mantissa);
    power = select(is_large, power * std::ldexp(1.0, shift), power);
  }
  return apply(Op::Rint, mantissa * 128) * (1.0 / 128) * power;
}

/// A bfloat16 is held as an f32.
void cast_as_named(Lowering& op) {
  constexpr int64_t kBfloat = 16;
  if (op.node.integer("to") != kBfloat) return cast_to(op, from_onnx_type(op.node.integer("to")));
  const Value x = op.input(0);
  op.output(DataType::F32, x.shape,
            [&](const Indices& at) { return round_to_bfloat(cast(x(at), DataType::F32)); });
}

void drop_randomly(Lowering& op) {
  const Value x = op.float_input(0);
  Attributes attributes = {{"dtype", to_onnx_type(DataType::F32)}};
  if (op.node.has("seed")) attributes.emplace("seed", static_cast<float>(op.node.integer("seed")));
  const Value draws = op.call("RandomUniformLike", {x}, attributes);
  const Expr ratio =
      op.has_input(1) ? cast(op.input(1).scalar(), DataType::F32) : number(DataType::F32, 0.5);
  const Value kept =
      op.map(DataType::Bool, x.shape, [&](const Indices& at) { return ratio <= draws(at); });
  op.output(x.type, x.shape, [&](const Indices& at) {
    return x(at) * cast(kept(at), x.type) * cast(1 / (1 - ratio), x.type);
  });
  op.set_output(1, kept);
}

void dropout(Lowering& op) {
  const Value x = op.input(0);
  if (op.has_input(2) && op.known_integers(2) != Shape{0} &&
      (!op.has_input(1) || to_doubles(op.known(op.input(1))) != std::vector{0.0})) {
    return drop_randomly(op);
  }
  op.set_output(0, x);
  const DataType mask = op.node.opset < 10 ? x.type : DataType::Bool;
  op.set_output(1, op.map(mask, x.shape, [&](const Indices&) { return number(mask, 1); }));
}

}  // namespace

void add_activations(Operators& table) {
  const std::initializer_list<std::pair<const char*, Op>> direct = {
      {"Abs", Op::Abs},     {"Neg", Op::Neg},     {"Not", Op::Not},     {"BitwiseNot", Op::Not},
      {"Floor", Op::Floor}, {"Ceil", Op::Ceil},   {"Round", Op::Rint},  {"Sqrt", Op::Sqrt},
      {"Exp", Op::Exp},     {"Log", Op::Log},     {"Erf", Op::Erf},     {"Sin", Op::Sin},
      {"Cos", Op::Cos},     {"Tan", Op::Tan},     {"Asin", Op::Asin},   {"Acos", Op::Acos},
      {"Atan", Op::Atan},   {"Sinh", Op::Sinh},   {"Cosh", Op::Cosh},   {"Tanh", Op::Tanh},
      {"Asinh", Op::Asinh}, {"Acosh", Op::Acosh}, {"Atanh", Op::Atanh}, {"Expm1", Op::Expm1},
      {"Log1p", Op::Log1p}};
  for (const auto& [name, op] : direct) {
    table.emplace(name, unary([op = op](const Expr& x, const Node&) { return apply(op, x); }));
  }

  const auto add = [&](const char* name, std::vector<AttributeRule> attributes,
                       const Formula& formula) {
    table.emplace(name, unary(formula, std::move(attributes)));
  };
  using X = const Expr&;
  using N = const Node&;
  add("Relu", {}, [](X x, N) { return max(x, 0); });
  add("Reciprocal", {}, [](X x, N) { return 1 / x; });
  add("Sigmoid", {}, [](X x, N) { return sigmoid(x); });
  add("Swish", {"alpha"}, [](X x, N n) { return x * sigmoid(x * n.real("alpha", 1.0F)); });
  add("Softplus", {}, [](X x, N) { return softplus(x); });
  add("Softsign", {}, [](X x, N) { return x / (apply(Op::Abs, x) + 1); });
  add("Mish", {}, [](X x, N) { return x * apply(Op::Tanh, softplus(x)); });
  add("Gelu", {one_of("approximate", {"none", "tanh"})}, gelu);
  add("Shrink", {"lambd", "bias"}, shrink);
  add("Sign", {}, [](X x, N) { return select(x > 0, like(x, 1), select(x < 0, like(x, -1), x)); });
  add("HardSwish", {}, [](X x, N) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); });
  add("HardSigmoid", {"alpha", "beta"},
      [](X x, N n) { return clamp(x * n.real("alpha", 0.2F) + n.real("beta", 0.5F), 0, 1); });
  add("LeakyRelu", {"alpha"},
      [](X x, N n) { return select(x < 0, x * n.real("alpha", 0.01F), x); });
  add("ThresholdedRelu", {"alpha"},
      [](X x, N n) { return select(x > n.real("alpha", 1.0F), x, like(x, 0)); });
  add("Elu", {"alpha"},
      [](X x, N n) { return select(x < 0, apply(Op::Expm1, x) * n.real("alpha", 1.0F), x); });
  add("Celu", {"alpha"}, [](X x, N n) {
    const float alpha = n.real("alpha", 1.0F);
    return max(x, 0) + min(apply(Op::Expm1, x / alpha) * alpha, 0);
  });
  add("Selu", {"alpha", "gamma"}, [](X x, N n) {
    const Expr negative = apply(Op::Expm1, x) * n.real("alpha", 1.67326319F);
    return select(x > 0, x, negative) * n.real("gamma", 1.05070102F);
  });

  table.emplace("IsNaN", unary([](X x, N) { return is_nan(x); }, {}, DataType::Bool));
  table.emplace("IsInf",
                unary(is_infinite, {"detect_negative", "detect_positive"}, DataType::Bool));
  table.emplace("GeGLU", gated("Gelu", "approximate"));
  table.emplace("SwiGLU", gated("Swish", "alpha"));
  table.emplace("Clip", Operator{{1, 3}, {"min", "max"}, clip});
  // `saturate` and `round_mode` concern 8-bit floats alone.
  table.emplace("Cast", Operator{1, {required("to"), "saturate", "round_mode"}, cast_as_named});
  table.emplace("CastLike", Operator{2, {"saturate", "round_mode"}, [](Lowering& op) {
                                       cast_to(op, op.input(1).type);
                                     }});
  table.emplace("Dropout",
                drawing(sized_by({1, 2}, {{1, 3}, {"ratio", "seed", "is_test"}, dropout, {1, 2}})));
}

}  // namespace ocellus
