#pragma once

#include "graph/interpreter/row_evaluator.h"

namespace ocellus {

/// Fills `output` with `value` at each of its points, as tabulate() does. A rearrangement of f32
/// weights, scaled or not, or of 8-bit ones, takes a path that is many times as fast.
void pack(const Expr& value, const TensorLookup& lookup, const NewTensor& output);

}  // namespace ocellus
