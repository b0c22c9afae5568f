#include "graph/primitives/index_math.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

int64_t multiply_add(int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ||
      result < -(int64_t{1} << 61) || result > (int64_t{1} << 61)) {
    fail(ErrorCode::Unsupported, "an index is too large");
  }
  return result;
}

struct Term {
  Expr atom;  ///< Neither a Sum nor a Literal.
  int64_t coefficient;
};

struct Linear {
  std::vector<Term> terms;
  int64_t constant = 0;

  Linear() = default;
  explicit Linear(const Expr& x) { add(x, 1); }

  void add(const Expr& x, int64_t scale) {
    if (scale == 0) return;
    if (x->op == Op::Literal || x->op == Op::Sum) {
      constant = multiply_add(x->integer, scale, constant);
      for (size_t i = 0; i < x->operands.size(); ++i) {
        add(x.operand(i), multiply_add(x->coefficients[i], scale, 0));
      }
      return;
    }
    const auto same = std::ranges::find(terms, x, &Term::atom);
    if (same == terms.end()) {
      terms.push_back({x, scale});
    } else if ((same->coefficient += scale) == 0) {
      terms.erase(same);
    }
  }

  Range range() const {
    Range sum{constant, constant};
    for (const auto& [atom, coefficient] : terms) {
      const auto [low, high] = atom->range;
      sum.low = multiply_add(coefficient > 0 ? low : high, coefficient, sum.low);
      sum.high = multiply_add(coefficient > 0 ? high : low, coefficient, sum.high);
    }
    return sum;
  }

  /// Joins two neighbouring digits of one number:
  ///   (y / m) * m + y % m          ->  y
  ///   ((y / m) % k) * m + y % m    ->  y % (m * k)
  bool join_digits() {
    for (const Term& low : terms) {
      if (low.atom->op != Op::Mod) continue;
      const Expr whole = low.atom.operand(0);
      const int64_t base = low.atom->integer;
      for (const Term& high : terms) {
        if (high.coefficient % base != 0 || high.coefficient / base != low.coefficient) continue;
        const Expr quotient = whole / base;
        Expr joined;
        if (high.atom == quotient) {
          joined = whole;
        } else if (high.atom->op == Op::Mod && high.atom.operand(0) == quotient) {
          joined = whole % (base * high.atom->integer);
        } else {
          continue;
        }
        const std::array<Term, 2> digits = {low, high};  // add() moves the terms.
        for (const Term& digit : digits) add(digit.atom, -digit.coefficient);
        add(joined, digits[0].coefficient);
        return true;
      }
    }
    return false;
  }

  Expr build() {
    // Bounded, in case a join is taken apart again by the rules for %.
    for (int joins = 0; joins < 32 && join_digits();) ++joins;
    const Range bounds = range();
    if (bounds.low == bounds.high) return index(bounds.low);
    if (terms.size() == 1 && terms[0].coefficient == 1 && constant == 0) return terms[0].atom;
    std::ranges::sort(terms, [](const Term& a, const Term& b) {
      return a.coefficient != b.coefficient ? a.coefficient > b.coefficient
                                            : a.atom->hash < b.atom->hash;
    });
    ExprNode node{.op = Op::Sum, .is_index = true, .integer = constant, .range = bounds};
    for (const auto& [atom, coefficient] : terms) {
      node.operands.push_back(atom);
      node.coefficients.push_back(coefficient);
    }
    return Expr(std::move(node));
  }
};

/// A sum written as `quotient` * unit + `rest`, with `rest` shifted to start in [0, unit).
struct Division {
  Linear quotient;
  Linear rest;

  Division(const Linear& x, int64_t unit) {
    for (const auto& [atom, coefficient] : x.terms) {
      if (coefficient % unit == 0) {
        quotient.terms.push_back({atom, coefficient / unit});
      } else {
        rest.terms.push_back({atom, coefficient});
      }
    }
    rest.constant = x.constant;
    quotient.constant = floor_div(rest.range().low, unit);
    rest.constant -= quotient.constant * unit;
  }
};

/// A factor of `divisor`, such that what `x` holds besides multiples of it stays below it.
int64_t separating_factor(const Linear& x, int64_t divisor) {
  int64_t best = 1;
  for (const Term& term : x.terms) {
    const int64_t factor = std::gcd(term.coefficient, divisor);
    if (factor > best && Division(x, factor).rest.range().high < factor) best = factor;
  }
  return best;
}

Expr make_index(Op op, std::vector<Expr> operands, Range range, int64_t integer = 0) {
  return Expr({.op = op,
               .is_index = true,
               .operands = std::move(operands),
               .integer = integer,
               .range = range});
}

Expr divide(const Expr& x, int64_t divisor) {
  Division whole(Linear(x), divisor);
  const Expr quotient = whole.quotient.build();
  const Expr rest = whole.rest.build();
  if (rest->range.high < divisor) return quotient;
  if (const int64_t factor = separating_factor(whole.rest, divisor); factor > 1) {
    return quotient + Division(whole.rest, factor).quotient.build() / (divisor / factor);
  }
  if (rest->op == Op::FloorDiv) return quotient + rest.operand(0) / (rest->integer * divisor);
  if (rest->op == Op::Mod && rest->integer % divisor == 0) {
    return quotient + (rest.operand(0) / divisor) % (rest->integer / divisor);
  }
  return quotient + make_index(Op::FloorDiv, {rest}, {0, rest->range.high / divisor}, divisor);
}

Expr modulo(const Expr& x, int64_t divisor) {
  Division whole(Linear(x), divisor);
  Expr rest = whole.rest.build();
  if (rest->range.high < divisor) return rest;
  if (const int64_t factor = separating_factor(whole.rest, divisor); factor > 1) {
    Division part(whole.rest, factor);
    return (part.quotient.build() % (divisor / factor)) * factor + part.rest.build();
  }
  if (rest->op == Op::Mod && rest->integer % divisor == 0) return rest.operand(0) % divisor;
  return make_index(Op::Mod, {rest}, {0, divisor - 1}, divisor);
}

Expr multiply(const Expr& a, const Expr& b) {
  if (a->op == Op::Literal) return weighted_sum({b}, {a->integer});
  if (b->op == Op::Literal) return weighted_sum({a}, {b->integer});
  const auto [low, high] = std::minmax({multiply_add(a->range.low, b->range.low, 0),
                                        multiply_add(a->range.low, b->range.high, 0),
                                        multiply_add(a->range.high, b->range.low, 0),
                                        multiply_add(a->range.high, b->range.high, 0)});
  return make_index(Op::Mul, {a, b}, {low, high});
}

Expr extremum(Op op, const Expr& a, const Expr& b) {
  const Range gap = (a - b)->range;
  if (gap.high <= 0) return op == Op::Min ? a : b;
  if (gap.low >= 0) return op == Op::Min ? b : a;
  const auto pick = [op](int64_t x, int64_t y) {
    return op == Op::Min ? std::min(x, y) : std::max(x, y);
  };
  return make_index(op, {a, b},
                    {pick(a->range.low, b->range.low), pick(a->range.high, b->range.high)});
}

Expr compare(Op op, const Expr& a, const Expr& b) {
  const Range gap = (a - b)->range;
  if (op == Op::Equal) {
    if (gap.low > 0 || gap.high < 0 || gap.low == gap.high) return boolean(gap.low == 0);
  } else {
    const int64_t limit = op == Op::Less ? -1 : 0;
    if (gap.high <= limit || gap.low > limit) return boolean(gap.high <= limit);
  }
  return Expr({.op = op, .type = DataType::Bool, .operands = {a, b}});
}

}  // namespace

Expr apply_to_indices(Op op, const Expr& a, const Expr& b) {
  if (is_comparison(op)) return compare(op, a, b);
  switch (op) {
    case Op::Add: return weighted_sum({a, b}, {1, 1});
    case Op::Sub: return weighted_sum({a, b}, {1, -1});
    case Op::Mul: return multiply(a, b);
    case Op::Min:
    case Op::Max: return extremum(op, a, b);
    case Op::Div:
    case Op::Rem:
      require(b->op == Op::Literal && b->integer > 0, "an index needs a positive fixed divisor");
      return op == Op::Div ? divide(a, b->integer) : modulo(a, b->integer);
    default: fail(ErrorCode::InvalidModel, "the operation is not defined for an index");
  }
}

Expr weighted_sum(const Indices& terms, const std::vector<int64_t>& coefficients,
                  int64_t constant) {
  Linear sum;
  sum.constant = constant;
  for (size_t i = 0; i < terms.size(); ++i) sum.add(terms[i], coefficients[i]);
  return sum.build();
}

Expr flatten(const Indices& indices, const Shape& shape) {
  return weighted_sum(indices, row_major_strides(shape));
}

Indices unflatten(const Expr& position, const Shape& shape) {
  const Shape strides = row_major_strides(shape);
  Indices indices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_empty = strides[axis] == 0 || shape[axis] == 0;
    indices.push_back(is_empty ? index(0) : (position / strides[axis]) % shape[axis]);
  }
  return indices;
}

Indices variables_for(const Shape& shape, int first) {
  Indices indices;
  for (const int64_t extent : shape) indices.push_back(variable(first++, extent));
  return indices;
}

std::optional<Strided> split_stride(const Expr& position, int variable) {
  for (const auto& [atom, coefficient] : Linear(position).terms) {
    if (atom->op != Op::Variable || atom->id != variable) continue;
    const Expr rest = position - atom * coefficient;
    if (!rest->depends_on(variable)) return Strided{rest, coefficient};
  }
  if (position->depends_on(variable)) return std::nullopt;
  return Strided{position, 0};
}

bool is_multiple(const Expr& position, int64_t divisor) { return position % divisor == index(0); }

}  // namespace ocellus
