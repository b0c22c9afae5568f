// A residual block whose shortcut is a projection adds two 1x1 layers. As one layer with the depths
// of both, it neither stores the first sum nor loads it again.
//
//   t = x * a;  y = relu(u * b + t)    ->    y = relu([u, x] * [b, a])
#include <algorithm>

#include "graph/planner/half_range.h"
#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

constexpr int64_t kHalvesInVector = 8;

/// Whether it is a 1x1 layer whose input tensor cores can copy as it lies.
bool can_be_summand(const Program& program, const Primitive& layer) {
  const Contraction* product = layer.contraction();
  return product != nullptr && !layer.live && !is_quantised(layer) &&
         product->type() == DataType::F32 && product->groups.is(1) && product->taps() == 1 &&
         !product->rows.reads_padding() && !product->columns.reads_padding() &&
         product->depth.is_fixed() && product->depth % kHalvesInVector == 0 &&
         product->input->op == Op::Load &&
         program.tensors[product->input->id].role == Role::Intermediate &&
         program.is_constant(product->weight) && !loads_bytes(product->weight) &&
         survives_as_halves(program, product->weight);
}

/// The terms of a sum that are no constants.
std::vector<Expr> varying_terms(const Program& program, const Expr& sum) {
  if (program.is_constant(sum)) return {};
  if (sum->op != Op::Add) return {sum};
  std::vector<Expr> terms = varying_terms(program, sum.operand(0));
  std::ranges::copy(varying_terms(program, sum.operand(1)), std::back_inserter(terms));
  return terms;
}

/// Whether `value` uses its accumulator and the load `term` only in one sum of them and constants.
bool only_adds(const Program& program, const Expr& value, const Expr& term) {
  return std::ranges::any_of(find_all(value, Op::Add), [&](const Expr& sum) {
    if (!std::ranges::is_permutation(varying_terms(program, sum), std::vector{accumulator(), term}))
      return false;
    const Expr rest = replace(value, sum, load(-1, DataType::F32, {}));
    return find_all(rest, Op::Accumulator).empty() && loads_of(rest, term->id).empty();
  });
}

void append_depths(Contraction& own, const Contraction& other) {
  const int64_t first = own.depth.fixed();
  const Expr depth = variable(kDepth, first + other.depth);
  const auto joined = [&](Expr Contraction::* operand) {
    const auto part = [&](const Contraction& each, int64_t start) {
      const int64_t count = each.depth.fixed();
      // A remainder keeps vectors of depths whole, where a clamp would not.
      return substitute(
          each.*operand,
          {{kRow, each.rows.source(variable(kRow, each.rows.output), index(0))},
           {kColumn, each.columns.source(variable(kColumn, each.columns.output), index(0))},
           {kDepth, (depth + (round_up(start, count) - start)) % count}});
    };
    return select(depth / kHalvesInVector < first / kHalvesInVector, part(own, 0),
                  part(other, first));
  };
  const Expr input = joined(&Contraction::input);
  own.weight = joined(&Contraction::weight);
  own.input = input;
  own.depth += other.depth;
  for (Window* window : {&own.rows, &own.columns})
    *window = {.input = window->output, .output = window->output};
}

}  // namespace

void join_summed_layers(Program& program) {
  const Uses uses(program);
  for (Primitive& layer : program.primitives) {
    if (layer.contraction() == nullptr) continue;
    for (const Expr& term : find_all(layer.value, Op::Load)) {
      const TensorId id = term->id;
      if (program.tensors[id].role != Role::Intermediate || uses.is_kept[id] ||
          uses.writers[id].size() != 1 || uses.readers[id].size() != 1)
        continue;
      const Primitive& other = program.primitives[uses.writers[id][0]];
      if (other.store != term->operands ||
          varying_terms(program, other.value) != std::vector{accumulator()} ||
          !can_be_summand(program, other) || !can_be_summand(program, layer) ||
          !surely_equal(other.extents, layer.extents) || layer.contraction()->input->id == id ||
          !only_adds(program, layer.value, term))
        continue;
      layer.value = replace(layer.value, term, replace(other.value, accumulator(), like(term, 0)));
      append_depths(std::get<Contraction>(layer.kind), *other.contraction());
      layer.absorb_nodes(other);
    }
  }
  remove_dead_code(program);
}

}  // namespace ocellus
