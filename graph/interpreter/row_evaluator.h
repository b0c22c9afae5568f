#pragma once

#include <functional>

#include "graph/primitives/expr.h"

namespace ocellus {

/// Gives the row-major elements of a tensor that an expression loads.
using TensorLookup = std::function<const Tensor&(TensorId)>;

/// Interprets `value` over `extents`, a row at a time, and stores each result in `output` at
/// `store`.
void evaluate_map(const Shape& extents, const Expr& value, const Indices& store,
                  const TensorLookup& lookup, const NewTensor& output);

/// A new tensor that holds `value` at each point of `shape`.
Tensor tabulate(DataType type, const Shape& shape, const Expr& value, const TensorLookup& lookup);

/// One element of a tensor, by row-major position, as a literal.
Expr element_of(const Tensor& tensor, int64_t position);

}  // namespace ocellus
