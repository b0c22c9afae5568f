// Index arithmetic, kept as sums of scaled terms so that known ranges cancel divisions and bounds.
#pragma once

#include "graph/primitives/expr.h"

namespace ocellus {

/// `a op b` for two indices. Reached through apply().
Expr apply_to_indices(Op op, const Expr& a, const Expr& b);

Expr weighted_sum(const Indices& terms, const std::vector<int64_t>& coefficients,
                  int64_t constant = 0);

/// The row-major position of `indices` in `shape`, and its inverse.
Expr flatten(const Indices& indices, const Shape& shape);
Indices unflatten(const Expr& position, const Shape& shape);

/// Variables `first`, `first` + 1 and so on, one for each extent.
Indices variables_for(const Shape& shape, int first = 0);

/// An index written as `rest` + `stride` * variable, where `rest` is free of the variable.
struct Strided {
  Expr rest;
  int64_t stride = 0;
};
std::optional<Strided> split_stride(const Expr& position, int variable);

/// Whether `position` is certain to be a multiple of `divisor`.
bool is_multiple(const Expr& position, int64_t divisor);

}  // namespace ocellus
