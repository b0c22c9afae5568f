// Index arithmetic, kept as sums of scaled terms so that known ranges cancel divisions and bounds.
#pragma once

#include "graph/primitives/products.h"

namespace ocellus {

/// `a op b` for two indices. Reached through apply().
Expr apply_to_indices(Op op, const Expr& a, const Expr& b);

Expr weighted_sum(const Indices& terms, const std::vector<int64_t>& coefficients,
                  int64_t constant = 0);

/// The sum of each index times its stride.
Expr offset_of(const Indices& indices, const Extents& strides);

/// The row-major position of `indices` in `shape`, and its inverse.
Expr flatten(const Indices& indices, const Extents& shape);
Indices unflatten(const Expr& position, const Extents& shape);

/// Variables `first`, `first` + 1 and so on, one for each extent.
Indices variables_for(const Extents& shape, int first = 0);

/// An index written as `rest` + `stride` * variable, where `rest` is free of the variable.
struct Strided {
  Expr rest;
  Extent stride;
};
std::optional<Strided> split_stride(const Expr& position, int variable);

/// Whether `position` is certain to be a multiple of `divisor`.
bool is_multiple(const Expr& position, int64_t divisor);

/// The most that an index can be.
Extent highest_of(const Expr& position);

/// What a node divides by, or takes the remainder of, if it is such a node and an index.
std::optional<Extent> divisor_of(const Expr& node);

}  // namespace ocellus
