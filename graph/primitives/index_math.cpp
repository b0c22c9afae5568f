#include "graph/primitives/index_math.h"

#include <algorithm>
#include <cstdlib>

#include "graph/base/fail.h"
#include "graph/primitives/rewrite.h"
#include "graph/primitives/sizes.h"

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

  /// `sum` plus the term, where the atom is at this `end` of its range.
  int64_t add_to(int64_t sum, int64_t end) const {
    if (atom->sizes == nullptr) return multiply_add(end, coefficient, sum);
    // The range of a size allows for far more than a run with such a coefficient can have.
    constexpr __int128 kFar = int64_t{1} << 48;
    const __int128 term = std::clamp(static_cast<__int128>(end) * coefficient, -kFar, kFar);
    return multiply_add(static_cast<int64_t>(term), 1, sum);
  }
  /// What its stride multiplies.
  Expr base() const {
    if (atom->sizes == nullptr) return atom;
    const Expr own = Scaled(atom).base;
    return own ? own : index(1);
  }
  /// The coefficient, times the run-time sizes in the atom.
  Extent stride() const {
    Extent product = coefficient;
    if (atom->sizes == nullptr) return product;
    for (const Expr& size : Scaled(atom).sizes) product *= Extent(size);
    return product;
  }
};

bool is_remainder(const Expr& x) { return x->is_index && (x->op == Op::Mod || x->op == Op::Rem); }

/// Whether `position` is certain to be at least `least`.
bool is_at_least(const Expr& position, const Extent& least) {
  if (position->sizes == nullptr && least.is_fixed()) return position->range.low >= least.present();
  const Expr gap = position - least;
  if (gap->sizes == nullptr || gap->range.low >= 0 || gap->range.high < 0)
    return gap->range.low >= 0;
  return surely_at_most(0, gap->sizes->bounds(gap).low);
}

bool is_below(const Expr& position, const Extent& end) {
  if (position->sizes == nullptr && end.is_fixed()) return position->range.high < end.present();
  return is_at_least(end - position, 1);
}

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

  void add_times(const Expr& x, const Extent& factor) {
    if (factor.is_fixed()) return add(x, factor.present());
    add(x * factor, 1);
  }

  Range range() const {
    Range sum{constant, constant};
    for (const Term& term : terms) {
      const auto [low, high] = term.atom->range;
      sum.low = term.add_to(sum.low, term.coefficient > 0 ? low : high);
      sum.high = term.add_to(sum.high, term.coefficient > 0 ? high : low);
    }
    return sum;
  }

  /// Joins two neighbouring digits of one number:
  ///   (y / m) * m + y % m          ->  y
  ///   ((y / m) % k) * m + y % m    ->  y % (m * k)
  bool join_digits() {
    for (const Term& low : terms) {
      const Expr digit = low.base();
      if (!is_remainder(digit)) continue;
      const Expr whole = digit.operand(0);
      const Extent base = divisor_of(digit).value();
      for (const Term& high : terms) {
        const std::optional<Extent> place = exact_quotient(high.stride(), base);
        if (!place || !surely_equal(*place, low.stride())) continue;
        const Expr quotient = whole / base;
        const Expr upper = high.base();
        Expr joined;
        if (upper == quotient) {
          joined = whole;
        } else if (is_remainder(upper) && upper.operand(0) == quotient) {
          joined = whole % (base * divisor_of(upper).value());
        } else {
          continue;
        }
        for (const Term& each : std::array{low, high})
          add(each.atom, -each.coefficient);  // Copies, as add() moves the terms.
        add_times(joined, *place);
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

/// An index written as `quotient` * unit + `rest`, where `rest` is not negative, and as small as
/// taking out whole terms makes it.
struct Division {
  Expr quotient;
  Expr rest;

  Division(const Expr& x, const Extent& unit) {
    Linear whole;
    Linear left;
    const Linear all(x);
    for (const Term& term : all.terms) {
      if (const std::optional<Extent> times = exact_quotient(term.stride(), unit)) {
        whole.add_times(term.base(), *times);
      } else {
        left.terms.push_back(term);
      }
    }
    left.constant = all.constant;
    const Expr shift = index(units_below(left, unit));
    whole.add(shift, 1);
    left.add(shift * unit, -1);
    quotient = whole.build();
    rest = left.build();
  }

  /// How many units lie below the least that `x` can be: negative if that is.
  static Extent units_below(Linear x, const Extent& unit) {
    const int64_t low = x.range().low;
    // A size that is subtracted makes the known range useless.
    if (unit.is_fixed() && low > -kMaxElements / 2) return floor_div(low, unit.present());
    const Expr sum = x.build();
    for (const int64_t units : {0, -1, -64}) {
      // The sum is raised by these units, and must still fit in an index.
      if (is_at_least(sum, unit * units) &&
          (units >= -1 || surely_at_most(unit, kMaxElements / 2 / -units)))
        return units;
    }
    const Extent least = sum->sizes != nullptr ? sum->sizes->bounds(sum).low : Extent(low);
    if (!least.is_fixed() || least > -kMaxElements / 2)
      return -ceil_div(Extent(apply(Op::Max, index(-least), index(0))), unit);
    if (sum->sizes == nullptr)
      fail(ErrorCode::Unsupported, "an index that is divided has no lower bound");
    // No formula of the sizes bounds it, as when it is a product of two sums, so they are pinned.
    return units_below(Linear(with_fixed_sizes(sum)), unit);
  }
};

/// A factor of `divisor`, such that what `x` holds besides multiples of it stays below it.
Extent separating_factor(const Expr& x, const Extent& divisor) {
  Extent best = 1;
  for (const Term& term : Linear(x).terms) {
    const Extent factor = common_factor(term.stride(), divisor);
    const bool is_larger = factor.present() > best.present() || (best.is(1) && !factor.is_fixed());
    if (is_larger && index(factor) != index(divisor) && is_below(Division(x, factor).rest, factor))
      best = factor;
  }
  return best;
}

/// `x` / `divisor` or `x` % `divisor`, as it stands.
Expr division_node(bool is_quotient, const Expr& x, const Extent& divisor) {
  const Expr size = index(divisor);
  const int64_t most = x->sizes != nullptr ? std::min(x->range.high, kMaxIndex) : x->range.high;
  const Range range = {
      0, is_quotient ? most / size->range.low : std::min(size->range.high - 1, kMaxIndex)};
  if (!divisor.is_fixed())
    return Expr({.op = is_quotient ? Op::Div : Op::Rem,
                 .is_index = true,
                 .operands = {x, size},
                 .range = range});
  return Expr({.op = is_quotient ? Op::FloorDiv : Op::Mod,
               .is_index = true,
               .operands = {x},
               .integer = size->integer,
               .range = range});
}

/// If `x` is a remainder by a multiple of `divisor`, which multiple.
std::optional<Extent> remainder_by_multiple(const Expr& x, const Extent& divisor) {
  return is_remainder(x) ? exact_quotient(divisor_of(x).value(), divisor) : std::nullopt;
}

Expr divide(const Expr& x, const Extent& divisor) {
  const auto [quotient, rest] = Division(x, divisor);
  if (is_below(rest, divisor)) return quotient;
  if (const Extent factor = separating_factor(rest, divisor); !factor.is(1))
    return quotient + Division(rest, factor).quotient / exact_quotient(divisor, factor).value();
  if (const auto earlier = divisor_of(rest); earlier && !is_remainder(rest))
    return quotient + rest.operand(0) / (*earlier * divisor);
  if (const auto times = remainder_by_multiple(rest, divisor))
    return quotient + (rest.operand(0) / divisor) % *times;
  return quotient + division_node(true, rest, divisor);
}

Expr modulo(const Expr& x, const Extent& divisor) {
  Expr rest = Division(x, divisor).rest;
  if (is_below(rest, divisor)) return rest;
  if (const Extent factor = separating_factor(rest, divisor); !factor.is(1)) {
    const Division part(rest, factor);
    return (part.quotient % exact_quotient(divisor, factor).value()) * factor + part.rest;
  }
  if (remainder_by_multiple(rest, divisor)) return rest.operand(0) % divisor;
  return division_node(false, rest, divisor);
}

Expr multiply(const Expr& a, const Expr& b) {
  if (a->op == Op::Literal) return weighted_sum({b}, {a->integer});
  if (b->op == Op::Literal) return weighted_sum({a}, {b->integer});
  if (!a->is_size() && !b->is_size()) return multiply_atoms(a, b);
  // Term by term, so that each keeps a stride of its own.
  const Linear first(a);
  const Linear second(b);
  Linear product;
  product.add(a, second.constant);
  for (const Term& right : second.terms) {
    product.add(right.atom, multiply_add(first.constant, right.coefficient, 0));
    for (const Term& left : first.terms)
      product.add(multiply_atoms(left.atom, right.atom),
                  multiply_add(left.coefficient, right.coefficient, 0));
  }
  return product.build();
}

/// Whether `gap` is at least `least`. Sizes alone are compared as they are, since it is such
/// comparisons that guards are made of.
bool reaches(const Expr& gap, int64_t least) {
  return gap->is_size() ? gap->range.low >= least : is_at_least(gap, least);
}

Expr extremum(Op op, const Expr& a, const Expr& b) {
  if (reaches(b - a, 0)) return op == Op::Min ? a : b;
  if (reaches(a - b, 0)) return op == Op::Min ? b : a;
  const auto pick = [op](int64_t x, int64_t y) {
    return op == Op::Min ? std::min(x, y) : std::max(x, y);
  };
  return Expr({.op = op,
               .is_index = true,
               .operands = {a, b},
               .range = {pick(a->range.low, b->range.low), pick(a->range.high, b->range.high)}});
}

Expr compare(Op op, const Expr& a, const Expr& b) {
  const Expr excess = a - b;
  const Expr room = b - a;
  if (op == Op::Equal) {
    if (excess->op == Op::Literal) return boolean(excess->integer == 0);
    if (reaches(excess, 1) || reaches(room, 1)) return boolean(false);
  } else {
    const int64_t needed = op == Op::Less ? 1 : 0;
    if (reaches(room, needed)) return boolean(true);
    if (reaches(excess, 1 - needed)) return boolean(false);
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
      require(b->op == Op::Literal ? b->integer > 0 : b->is_size(),
              "an index needs a positive fixed divisor");
      return (op == Op::Div ? divide : modulo)(a, as_dimension(Extent(b)));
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

Expr offset_of(const Indices& indices, const Extents& strides) {
  Linear sum;
  for (size_t i = 0; i < indices.size(); ++i) sum.add_times(indices[i], strides[i]);
  return sum.build();
}

Expr flatten(const Indices& indices, const Extents& shape) {
  return offset_of(indices, row_major_strides(shape));
}

Indices unflatten(const Expr& position, const Extents& shape) {
  const Extents strides = row_major_strides(shape);
  Indices indices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_empty = strides[axis] == 0 || shape[axis] == 0;
    indices.push_back(is_empty ? index(0) : (position / strides[axis]) % shape[axis]);
  }
  return indices;
}

Indices variables_for(const Extents& shape, int first) {
  Indices indices;
  for (const Extent& extent : shape) indices.push_back(variable(first++, extent));
  return indices;
}

std::optional<Strided> split_stride(const Expr& position, int variable) {
  Strided split{position, 0};
  for (const Term& term : Linear(position).terms) {
    if (const Expr base = term.base(); base->op == Op::Variable && base->id == variable)
      split = {split.rest - term.atom * term.coefficient, split.stride + term.stride()};
  }
  return split.rest->depends_on(variable) ? std::nullopt : std::optional(split);
}

Extent highest_of(const Expr& position) {
  return position->sizes != nullptr ? position->sizes->bounds(position).high
                                    : Extent(position->range.high);
}

std::optional<Extent> divisor_of(const Expr& node) {
  if (node->op == Op::FloorDiv || node->op == Op::Mod) return node->integer;
  if (node->is_index && (node->op == Op::Div || node->op == Op::Rem))
    return Extent(node.operand(1));
  return std::nullopt;
}

bool is_multiple(const Expr& position, int64_t divisor) {
  const Expr rest = position % divisor;
  return rest->is_size() ? surely_equal(Extent(rest), 0) : rest == index(0);
}

}  // namespace ocellus
