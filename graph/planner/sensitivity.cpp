#include "graph/planner/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Beside a number of this size, those too small for a half do not count.
constexpr double kNotSmall = 1e-2;

bool is_literal(const Expr& x, bool (*holds)(double)) {
  return x->op == Op::Literal && is_float(x->type) && holds(x->real);
}
bool is_not_small(double value) { return std::fabs(value) >= kNotSmall; }

/// As 1 + exp(x) is.
bool is_kept_from_zero(const Expr& x) {
  return (x->op == Op::Add || x->op == Op::Max) &&
         std::ranges::any_of(x->operands,
                             [](const Expr& term) { return is_literal(term, is_not_small); });
}

Expr logarithm_argument(const Expr& reader) {
  return reader->op == Op::Log || reader->op == Op::Log1p ? reader.operand(0) : Expr();
}

/// The operand whose errors `reader` magnifies, if there is one, and it is no logarithm.
Expr magnified_by(const Expr& reader) {
  if (!is_float(reader->type)) return {};
  switch (reader->op) {
    case Op::Sin:
    case Op::Cos:
    case Op::Tan:
    case Op::Rem: return reader.operand(0);
    case Op::Div: {
      const Expr& divisor = reader.operand(1);
      if (divisor->op == Op::Literal)
        return is_not_small(divisor->real) ? Expr() : reader.operand(0);
      return is_kept_from_zero(divisor) ? Expr() : divisor;
    }
    default: return {};
  }
}

bool is_arithmetic(const Expr& x) {
  switch (x->op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
    case Op::Neg:
    case Op::Abs:
    case Op::Sqrt:
    case Op::Pow:
    case Op::Cast:
    case Op::Select:
    case Op::Min: return true;
    // The least or the largest term is handed on as it is, with its error.
    case Op::Reduce: return x->fold == Op::Min || x->fold == Op::Max;
    // With 0 it is a ReLU. With a tiny number it only guards a logarithm or a division.
    case Op::Max:
      return std::ranges::none_of(x->operands, [](const Expr& bound) {
        return is_literal(bound, [](double value) { return value == 0; });
      });
    default: return false;
  }
}

bool is_arithmetic_or_sum(const Expr& x) { return x->op == Op::Reduce || is_arithmetic(x); }

/// Marks what `start` gives of any node, and what that is computed from through nodes that `pass`.
void mark_chains(const Program& program, Expr (*start)(const Expr&), bool (*pass)(const Expr&),
                 Sensitivity& marks) {
  std::vector<bool> is_reached(program.tensors.size());
  // Backwards, so that every reader of a tensor is met before its writers.
  for (size_t position = program.primitives.size(); position-- > 0;) {
    const Primitive& primitive = program.primitives[position];
    std::vector<Expr> waiting;
    for (const Expr& node : nodes_of(primitive.expressions())) waiting.push_back(start(node));
    if (is_reached[primitive.output]) waiting.push_back(primitive.value);
    std::unordered_set<Expr, Expr::Hasher> seen;
    while (!waiting.empty()) {
      const Expr x = waiting.back();
      waiting.pop_back();
      if (!x || !is_float(x->type) || !seen.insert(x).second) continue;
      if (x->op == Op::Load) marks.tensors[x->id] = is_reached[x->id] = true;
      if (x->op == Op::Accumulator) {
        marks.products[position] = true;
        std::ranges::copy(primitive.factors(), std::back_inserter(waiting));
      }
      if (pass(x)) std::ranges::copy(x->operands, std::back_inserter(waiting));
    }
  }
}

}  // namespace

Sensitivity::Sensitivity(const Program& program)
    : tensors(program.tensors.size()), products(program.primitives.size()) {
  mark_chains(program, magnified_by, is_arithmetic, *this);
  mark_chains(program, logarithm_argument, is_arithmetic_or_sum, *this);
}

}  // namespace ocellus
