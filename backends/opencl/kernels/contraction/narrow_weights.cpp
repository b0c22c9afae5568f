#include "backends/opencl/kernels/contraction/narrow_weights.h"

#include <algorithm>

#include "graph/primitives/cost.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// The largest 8-bit part of `weight` that loads nothing but `bytes`.
Expr find_quantised_values(const Expr& weight, const Expr& bytes) {
  Expr values = bytes;
  for (const Expr& node : nodes_of({weight})) {
    if (is_byte(node->type) && find_all(node, Op::Load) == Indices{bytes}) values = node;
  }
  return values;
}

bool fit_in_nibbles(const Program& program, const Expr& values) {
  if (values->op == Op::And) {
    return values->type == DataType::U8 && std::ranges::any_of(values->operands, [](const Expr& x) {
             return x->op == Op::Literal && x->integer < 16;
           });
  }
  if (values->op != Op::Load) return false;
  const int raised = values->type == DataType::I8 ? 8 : 0;
  return std::ranges::all_of(program.tensors[values->id].data->bytes(), [&](std::byte value) {
    return ((std::to_integer<int>(value) + raised) & 0xf0) == 0;
  });
}

/// For how many neighbouring depths `parameter` stays the same. 0 if that is too few to save
/// memory.
int64_t count_even_depths(const Contraction& contraction, const Expr& parameter) {
  if (parameter->depends_on(kTapRow) || parameter->depends_on(kTapColumn)) return 0;
  if (!parameter->depends_on(kDepth)) return contraction.depth.fixed();
  for (int64_t run = 1024; run >= 8; run /= 2) {
    const Expr depth =
        variable(kDepth, std::max<int64_t>((contraction.depth / run).fixed(), 1)) * run +
        variable(kTapRow, run);
    if (!substitute(parameter, {{kDepth, depth}})->depends_on(kTapRow)) return run;
  }
  return 0;
}

}  // namespace

Expr NarrowWeights::join(const Expr& even, const Expr& odd) {
  return (cast(even, DataType::U8) & 15) | apply(Op::ShiftLeft, cast(odd, DataType::U8), 4);
}

Expr NarrowWeights::pick(const Expr& byte, const Expr& depth) const {
  if (bits == 8) return byte;
  // In i32, where nothing has to be brought back into a byte's range.
  const Expr wide = cast(byte, DataType::I32);
  const Expr place = cast(depth % 2 * 4, DataType::I32);
  if (values->type == DataType::U8) return apply(Op::ShiftRight, wide, place) & 15;
  return apply(Op::ShiftRight, apply(Op::ShiftLeft, wide, 28 - place), 28);
}

std::optional<NarrowWeights> find_narrow_weights(const Program& program,
                                                 const Contraction& contraction) {
  if (!has_constant_weights(program, contraction) || contraction.is_depthwise() ||
      contraction.is_exact)
    return std::nullopt;
  const std::optional<Expr> bytes = find_quantised_weights(program, contraction.weight);
  if (!bytes) return std::nullopt;
  NarrowWeights narrow{find_quantised_values(contraction.weight, *bytes)};
  const Expr rest = replace(contraction.weight, narrow.values, accumulator(narrow.values->type));
  for (const Expr& parameter : find_all(rest, Op::Load)) {
    narrow.parameters[parameter] = count_even_depths(contraction, parameter);
    if (narrow.parameters[parameter] == 0) return std::nullopt;
  }
  if (fit_in_nibbles(program, narrow.values)) narrow.bits = 4;
  return narrow;
}

}  // namespace ocellus::opencl
