#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// Folds `term`, a function of a point of `shape`, over `axes`. They stay, with an extent of 1.
Value reduce_axes(Lowering& op, Op fold, DataType type, const Extents& shape,
                  const std::vector<int>& axes, const ElementRule& term);

/// A Min or Max `fold` passes over NaN, and so gives an infinity where it met no number. This gives
/// NaN for that `extreme`, if the `first` of its terms is one.
Expr unless_all_nan(Op fold, const Expr& extreme, const Expr& first);

/// The mean of `term` over `axes`, which stay, in the float `type`.
Value mean_over(Lowering& op, DataType type, const Extents& shape, const std::vector<int>& axes,
                const ElementRule& term);

/// Likewise of a tensor. A long sum is of differences from a typical element, so that taking the
/// mean from a flat input leaves nothing.
Value mean_of(Lowering& op, const Value& x, const std::vector<int>& axes);

/// `first`, `first` + 1 and so on, below `rank`.
std::vector<int> axes_from(int first, int rank);

}  // namespace ocellus
