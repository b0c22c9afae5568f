//   relu((conv(x, w) + b - mean) * factor + shift)    ->    relu(conv(x, w * factor) + bias)
#include <algorithm>
#include <cmath>

#include "graph/interpreter/evaluate.h"
#include "graph/planner/half_range.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// `node` equals accumulator() * scale + shift.
struct Affine {
  Expr node = accumulator();
  Expr scale = number(DataType::F32, 1);
  Expr shift = number(DataType::F32, 0);
};

/// `affine` one step further out, if its only user adds or multiplies by a constant of the channel.
std::optional<Affine> extend(const Program& program, const std::vector<Expr>& nodes,
                             const Affine& affine) {
  const auto uses = [&](const Expr& node) {
    return std::ranges::count(node->operands, affine.node) > 0;
  };
  if (std::ranges::count_if(nodes, uses) != 1) return std::nullopt;
  const Expr user = *std::ranges::find_if(nodes, uses);
  if (user->op < Op::Add || user->op > Op::Div) return std::nullopt;
  const bool comes_first = user.operand(0) == affine.node;
  const Expr other = user.operand(comes_first ? 1 : 0);
  if ((other->free & ~(bit(kGroup) | bit(kChannel))) != 0 || !program.is_constant(other)) {
    return std::nullopt;
  }
  if (user->op == Op::Add) return Affine{user, affine.scale, affine.shift + other};
  if (user->op == Op::Mul) return Affine{user, affine.scale * other, affine.shift * other};
  if (!comes_first) return std::nullopt;
  if (user->op == Op::Sub) return Affine{user, affine.scale, affine.shift - other};
  return Affine{user, affine.scale / other, affine.shift / other};
}

/// `value`, a constant of the group and the channel, as one load. Empty unless it is finite.
Expr tabulate_channels(Program& program, const Contraction& contraction, const Expr& value) {
  const Shape shape = {contraction.groups.fixed(), contraction.channels.fixed()};
  const Indices axes = variables_for(shape);
  const Tensor table =
      tabulate(DataType::F32, shape, substitute(value, {{kGroup, axes[0]}, {kChannel, axes[1]}}),
               constants_of(program));
  if (!std::ranges::all_of(table.values<float>(), [](float x) { return std::isfinite(x); }))
    return {};
  return load(program.add_constant(table), DataType::F32,
              {variable(kGroup, contraction.groups), variable(kChannel, contraction.channels)});
}

}  // namespace

void fold_scales_into_weights(Program& program, const DeviceTraits& device) {
  for (Primitive& primitive : program.primitives) {
    auto* contraction = std::get_if<Contraction>(&primitive.kind);
    if (contraction == nullptr || contraction->type() != DataType::F32 ||
        !is_fixed({contraction->groups, contraction->channels}) ||
        !program.is_constant(contraction->weight))
      continue;
    if (is_quantised(primitive) || find_quantised_weights(program, contraction->weight)) continue;
    const std::vector<Expr> nodes = nodes_of({primitive.value});
    Affine affine;
    while (const auto wider = extend(program, nodes, affine)) affine = *wider;
    if (affine.scale == Affine().scale) continue;
    const Expr scale = tabulate_channels(program, *contraction, affine.scale);
    const Expr shift = tabulate_channels(program, *contraction, affine.shift);
    if (!scale || !shift) continue;
    if (device.stores_halves && !survives_as_halves(program, contraction->weight * scale) &&
        survives_as_halves(program, contraction->weight))
      continue;
    contraction->weight = contraction->weight * scale;
    primitive.value = replace(primitive.value, affine.node, accumulator() + shift);
  }
  remove_dead_code(program);
}

}  // namespace ocellus
