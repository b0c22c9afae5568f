#include "graph/primitives/products.h"

#include <algorithm>
#include <numeric>

namespace ocellus {
namespace {

bool is_bare_product(const Expr& x) {
  return x->op == Op::Size || (x->op == Op::Mul && x->is_index && x.operand(1)->op == Op::Size &&
                               is_bare_product(x.operand(0)));
}

/// An index fits in 32 bits, which bounds a product whose sizes have no bound of their own.
Expr product_node(const Expr& a, const Expr& b) {
  const auto times = [](int64_t x, int64_t y) {
    return static_cast<int64_t>(
        std::clamp<__int128>(static_cast<__int128>(x) * y, INT64_MIN / 4, INT64_MAX / 4));
  };
  auto [low, high] =
      std::minmax({times(a->range.low, b->range.low), times(a->range.low, b->range.high),
                   times(a->range.high, b->range.low), times(a->range.high, b->range.high)});
  if (a->sizes != nullptr || b->sizes != nullptr) {
    low = std::clamp(low, -kMaxIndex, kMaxIndex);
    high = std::clamp(high, -kMaxIndex, kMaxIndex);
  }
  return Expr({.op = Op::Mul, .is_index = true, .operands = {a, b}, .range = {low, high}});
}

bool has_lower_number(const Expr& a, const Expr& b) { return a->id < b->id; }

struct Factors {
  explicit Factors(const Extent& x) : constant(x.present()) {
    if (x.is_fixed()) return;
    const bool is_scaled = x.size()->op == Op::Sum;
    constant = is_scaled ? x.size()->coefficients[0] : 1;
    sizes = Scaled(is_scaled ? x.size().operand(0) : x.size()).sizes;
  }

  int64_t constant;
  Indices sizes;
};

Extent product_of(int64_t constant, const Indices& sizes) {
  Extent product = constant;
  for (const Expr& size : sizes) product *= Extent(size);
  return product;
}

}  // namespace

bool is_product(const Expr& x) {
  const bool is_scaled =
      x->op == Op::Sum && x->operands.size() == 1 && x->integer == 0 && x->coefficients[0] > 0;
  return is_bare_product(is_scaled ? x.operand(0) : x);
}

Scaled::Scaled(const Expr& atom) : base(atom) {
  if (atom->op == Op::Size) {
    sizes = {std::exchange(base, {})};
  } else if (atom->op == Op::Mul && is_bare_product(atom.operand(1))) {
    *this = Scaled(atom.operand(0));
    for (const Expr& size : Scaled(atom.operand(1)).sizes) sizes.push_back(size);
  }
}

Expr Scaled::build() const {
  Expr product;
  for (const Expr& size : sizes) product = product ? product_node(product, size) : size;
  return !base ? product : product ? product_node(base, product) : base;
}

Expr multiply_atoms(const Expr& a, const Expr& b) {
  Scaled product(a);
  const Scaled other(b);
  if (other.base) product.base = product.base ? product_node(product.base, other.base) : other.base;
  product.sizes.insert(product.sizes.end(), other.sizes.begin(), other.sizes.end());
  std::ranges::sort(product.sizes, has_lower_number);
  return product.build();
}

std::optional<Extent> exact_quotient(const Extent& a, const Extent& b) {
  if (a.present() % b.present() != 0) return std::nullopt;
  if (a.is_fixed() && b.is_fixed()) return a.present() / b.present();
  const Factors above(a);
  const Factors below(b);
  if (above.constant % below.constant == 0 &&
      std::ranges::includes(above.sizes, below.sizes, has_lower_number)) {
    Indices left;
    std::ranges::set_difference(above.sizes, below.sizes, std::back_inserter(left),
                                has_lower_number);
    return product_of(above.constant / below.constant, left);
  }
  // A guard may have made them multiples, as when a height is split in pairs.
  const int64_t ratio = a.present() / b.present();
  if (!a.is_fixed() && !b.is_fixed() && surely_equal(a, b * ratio)) return ratio;
  return std::nullopt;
}

Extent common_factor(const Extent& a, const Extent& b) {
  const Factors first(a);
  const Factors second(b);
  Indices shared;
  std::ranges::set_intersection(first.sizes, second.sizes, std::back_inserter(shared),
                                has_lower_number);
  return product_of(std::gcd(first.constant, second.constant), shared);
}

}  // namespace ocellus
