// In a recurrent layer each item of a GPU sums along a row of the weights, so neighbouring items
// would load from rows that lie far apart.
//
//   y[e] = sum(w[e, k] * h[k])    ->    y[e] = sum(v[k / 4, e, k % 4] * h[k])
#include "graph/interpreter/evaluate.h"
#include "graph/planner/passes.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// That an item loads at once.
constexpr int64_t kTermsInLoad = 4;

Expr with_interleaved_rows(Program& program, const Expr& sum, int64_t rows) {
  const Expr& terms = sum.operand(1);
  if (terms->op != Op::Literal || terms->integer % kTermsInLoad != 0) return sum;
  const Shape shape = {terms->integer / kTermsInLoad, rows, kTermsInLoad};
  const Indices at = variables_for(shape);
  const Expr term = variable(sum->id, terms->integer);
  return rewrite(sum, [&](const Expr& weight) {
    if (weight->op != Op::Load || weight->type != DataType::F32 || !program.is_constant(weight) ||
        weight->free != (bit(kElement) | bit(sum->id)))
      return weight;
    const Expr element =
        substitute(weight, {{kElement, at[1]}, {sum->id, at[0] * kTermsInLoad + at[2]}});
    const TensorId interleaved = program.add_constant(
        tabulate(program.tensors[weight->id].type, shape, element, constants_of(program)));
    return load(interleaved, weight->type,
                {term / kTermsInLoad, variable(kElement, rows), term % kTermsInLoad});
  });
}

}  // namespace

void interleave_recurrent_weights(Program& program) {
  for (Primitive& primitive : program.primitives) {
    auto* recurrence = std::get_if<Recurrence>(&primitive.kind);
    if (recurrence == nullptr) continue;
    for (Phase& phase : recurrence->step) {
      if (!phase.extent.is_fixed()) continue;
      phase.value = rewrite(phase.value, [&](const Expr& node) {
        return node->op == Op::Reduce ? with_interleaved_rows(program, node, phase.extent.fixed())
                                      : node;
      });
    }
  }
  remove_dead_code(program);
}

}  // namespace ocellus
