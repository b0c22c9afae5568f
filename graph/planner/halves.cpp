// Half precision, for the tensors where it saves time and is safe.
#include <algorithm>

#include "graph/planner/half_range.h"
#include "graph/planner/passes.h"
#include "graph/planner/sensitivity.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Whether it is a Contraction or an Attention whose constants all survive as halves.
bool could_take_halves(const Program& program, const Primitive& primitive) {
  if (primitive.factors().empty() || is_quantised(primitive) ||
      program.tensors[primitive.output].is_speculative)
    return false;
  return std::ranges::all_of(primitive.factors(), [&](const Expr& operand) {
    return !program.is_constant(operand) || survives_as_halves(program, operand);
  });
}

/// A sum of a few terms along each axis, with constant weights.
bool is_interpolation(const Program& program, const Expr& sum) {
  Expr term = sum;
  while (term->op == Op::Reduce && term->fold == Op::Add && term.operand(1)->range.high <= 4)
    term = term.operand(0);
  return term->op == Op::Mul && program.is_constant(term.operand(1));
}

/// Whether it loads powers that were divided by a sum, as a softmax's are.
bool is_softmax(const Program& program, const Uses& uses, const Expr& operand) {
  if (operand->op != Op::Load || uses.writers[operand->id].size() != 1) return false;
  return std::ranges::any_of(
      find_all(program.primitives[uses.writers[operand->id][0]].value, Op::Div), [](const Expr& x) {
        return !find_all(x.operand(0), Op::Exp).empty() && x.operand(1)->bound != 0;
      });
}

/// Trained weights keep a layer's results in range, and a softmax's weights make a mean. Nothing
/// does so for a plain sum, or for another product of two computed tensors.
bool may_overflow(const Program& program, const Uses& uses, const Primitive& writer) {
  if (writer.contraction() != nullptr) {
    return std::ranges::none_of(writer.factors(), [&](const Expr& operand) {
      return program.is_constant(operand) || is_softmax(program, uses, operand);
    });
  }
  if (writer.is_special()) return true;
  const Expr& value = writer.value;
  return value->op == Op::Reduce && value->fold != Op::Max && value->fold != Op::Min &&
         !is_interpolation(program, value);
}

bool sums_or_gathers(const Primitive& map) {
  return std::ranges::any_of(nodes_of({map.value}), [](const Expr& node) {
    return node->op == Op::ToIndex || (node->op == Op::Reduce && node->fold == Op::Add);
  });
}

}  // namespace

void store_halves(Program& program) {
  const Uses uses(program);
  const Sensitivity sensitive(program);
  std::vector<bool> could;
  for (const Primitive& primitive : program.primitives)
    could.push_back(could_take_halves(program, primitive));

  // Backwards, so that each tensor knows what its readers store.
  for (int position = static_cast<int>(could.size()); position-- > 0;) {
    const TensorId id = program.primitives[position].output;
    TensorSlot& slot = program.tensors[id];
    if (slot.role != Role::Intermediate || slot.type != DataType::F32 || slot.is_speculative ||
        uses.writers[id].back() != position)
      continue;
    bool is_operand = false;
    bool only_leads_to_halves = true;
    bool is_safe = !sensitive.tensors[id];
    for (const int user : uses.readers[id]) {
      const Primitive& reader = program.primitives[user];
      is_safe = is_safe && !reader.is_special() && (reader.is_map() || could[user]);
      if (const std::vector<Expr> factors = reader.factors(); !factors.empty()) {
        for (const Expr& operand : factors)
          is_operand = is_operand || !loads_of(operand, id).empty();
      } else if (reader.is_special() || program.tensors[reader.output].type != DataType::F16 ||
                 sums_or_gathers(reader)) {
        only_leads_to_halves = false;
      }
    }
    for (const int user : uses.writers[id]) {
      const Primitive& writer = program.primitives[user];
      is_safe = is_safe && !may_overflow(program, uses, writer) && (writer.is_map() || could[user]);
      only_leads_to_halves = only_leads_to_halves && !writer.is_map();
    }
    if (is_safe && (is_operand || only_leads_to_halves)) slot.type = DataType::F16;
  }

  const auto is_kept_wide = [&](const Expr& node) {
    return node->op == Op::Load && program.tensors[node->id].role == Role::Intermediate &&
           program.tensors[node->id].type != DataType::F16;
  };
  for (size_t position = 0; position < could.size(); ++position) {
    Primitive& primitive = program.primitives[position];
    const bool takes = could[position] && !sensitive.products[position] &&
                       std::ranges::none_of(nodes_of(primitive.factors()), is_kept_wide);
    if (auto* contraction = std::get_if<Contraction>(&primitive.kind))
      contraction->takes_halves = takes;
    if (auto* attention = std::get_if<Attention>(&primitive.kind)) attention->takes_halves = takes;
  }
}

}  // namespace ocellus
