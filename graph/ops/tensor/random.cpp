// The random operators. An element is a function of its position and of a key, by Threefry-2x32
// with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011), so every device draws the same bits.
#include "graph/ops/tensor/random.h"

#include <bit>
#include <numbers>

#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

Expr word(int64_t value) { return number(DataType::U32, static_cast<double>(value)); }

/// Another for each node, run and iteration.
Words draw_key(Lowering& op) {
  const Value state = op.around().random_state();
  const auto part = [&](int i) { return state({index(i)}); };
  Words seed = {part(0), part(1)};
  if (op.node.has("seed"))
    seed = {word(std::bit_cast<std::uint32_t>(op.node.real("seed"))), word(0)};
  const Words words =
      threefry(threefry(seed, {part(2), part(3)}), {word(op.around().next_draw()), word(0)});
  const Value key = op.map(DataType::U32, {2}, [&](const Indices& at) {
    return select(equal(at[0], 0), words[0], words[1]);
  });
  return {key({index(0)}), key({index(1)})};
}

/// Two independent f32 values in [0, 1), with 24 bits each.
std::array<Expr, 2> fractions(const Words& key, const Indices& at, const Extents& shape) {
  const Words bits = threefry(key, {cast(flatten(at, shape), DataType::U32), word(0)});
  const auto fraction = [](const Expr& x) {
    return cast(apply(Op::ShiftRight, x, 8), DataType::F32) * 0x1p-24;
  };
  return {fraction(bits[0]), fraction(bits[1])};
}

DataType type_or(const Lowering& op, DataType fallback) {
  return from_onnx_type(op.node.integer("dtype", to_onnx_type(fallback)));
}

using Distribution = Expr (*)(const Node& node, const std::array<Expr, 2>& u);

Expr uniform_value(const Node& node, const std::array<Expr, 2>& u) {
  const float low = node.real("low", 0);
  return u[0] * (node.real("high", 1) - low) + low;
}

/// Box and Muller's transform.
Expr normal_value(const Node& node, const std::array<Expr, 2>& u) {
  const Expr radius = apply(Op::Sqrt, apply(Op::Log, 1 - u[0]) * -2);
  return radius * apply(Op::Cos, u[1] * (2 * std::numbers::pi)) * node.real("scale", 1) +
         node.real("mean", 0);
}

/// In the shape of its input, or else of its attribute.
void fill_randomly(Lowering& op, Distribution distribution) {
  const Operand model = op.operand(0);
  const DataType type = type_or(op, model ? model->type : DataType::F32);
  require(is_float(type), "it draws floats, not {}", name_of(type));
  const Extents shape = model ? model->shape : Extents(op.node.integers("shape"));
  const Words key = draw_key(op);
  op.output(type, shape, [&](const Indices& at) {
    return cast(distribution(op.node, fractions(key, at, shape)), type);
  });
}

void bernoulli(Lowering& op) {
  const Value chance = op.float_input(0);
  const DataType type = type_or(op, chance.type);
  const Words key = draw_key(op);
  op.output(type, chance.shape, [&](const Indices& at) {
    return cast(cast(fractions(key, at, chance.shape)[0], chance.type) < chance(at), type);
  });
}

void multinomial(Lowering& op) {
  const Value logits = op.input_of_rank(0, 2);
  const Extent classes = logits.shape[1];
  const DataType type = type_or(op, DataType::I32);
  require(type == DataType::I32 || type == DataType::I64, "it draws i32 or i64, not {}",
          name_of(type));
  require(classes > 0, "there is no class to draw");
  const Value sums = running_fold(op, op.call("Softmax", {op.float_input(0)}), 1,
                                  [](const Expr& a, const Expr& b) { return a + b; });
  const Extents shape = {logits.shape[0], op.node.integer("sample_size", 1)};
  const Words key = draw_key(op);
  op.output(type, shape, [&](const Indices& at) {
    const Expr mark =
        cast(fractions(key, at, shape)[0], logits.type) * sums({at[0], index(classes - 1)});
    return min(count_leading(classes, [&](const Expr& i) { return sums({at[0], i}) <= mark; }),
               classes - 1);
  });
}

}  // namespace

Words threefry(const Words& key, const Words& counter) {
  constexpr std::array<int, 8> kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array<Expr, 3> keys = {
      key[0], key[1], apply(Op::Xor, apply(Op::Xor, key[0], key[1]), word(0x1BD11BDA))};
  Words x = {counter[0] + keys[0], counter[1] + keys[1]};
  for (size_t round = 0; round < 20; ++round) {
    const int bits = kRotations[round % kRotations.size()];
    x[0] = x[0] + x[1];
    x[1] = apply(Op::Xor, apply(Op::ShiftLeft, x[1], bits) | apply(Op::ShiftRight, x[1], 32 - bits),
                 x[0]);
    if (round % 4 != 3) continue;
    const size_t injection = round / 4 + 1;
    x = {x[0] + keys[injection % 3], x[1] + keys[(injection + 1) % 3] + injection};
  }
  return x;
}

void add_random(Operators& table) {
  const auto add = [&](const std::string& name, const char* first, const char* second,
                       Distribution distribution) {
    const auto lower = [distribution](Lowering& op) { fill_randomly(op, distribution); };
    table.insert(
        {{name,
          drawing({0, {required(at_least("shape", 0)), first, second, "dtype", "seed"}, lower})},
         {name + "Like", drawing({1, {first, second, "dtype", "seed"}, lower})}});
  };
  add("RandomUniform", "low", "high", uniform_value);
  add("RandomNormal", "mean", "scale", normal_value);
  table.insert({
      {"Bernoulli", drawing({1, {"dtype", "seed"}, bernoulli})},
      {"Multinomial", drawing({1, {at_least("sample_size", 1), "dtype", "seed"}, multinomial})},
  });
}

}  // namespace ocellus
