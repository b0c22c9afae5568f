// Products of run-time sizes, which stand in index arithmetic wherever a constant stride can.
#pragma once

#include "graph/primitives/expr.h"

namespace ocellus {

/// Whether it is a product of sizes, or a positive constant times one.
bool is_product(const Expr& x);

/// An index that is neither a sum nor a literal, as `base` times `sizes`.
struct Scaled {
  explicit Scaled(const Expr& atom);
  Expr build() const;

  Expr base;  ///< Empty if it is a product of sizes alone.
  Indices sizes;
};

/// Of two indices that are neither sums nor literals.
Expr multiply_atoms(const Expr& a, const Expr& b);

// These take constants and products of sizes. `a` may be negative.
std::optional<Extent> exact_quotient(const Extent& a, const Extent& b);
Extent common_factor(const Extent& a, const Extent& b);

}  // namespace ocellus
