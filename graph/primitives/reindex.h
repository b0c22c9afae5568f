// Index expressions as maps between spaces: taking axes apart, and running a map backwards.
#pragma once

#include "graph/primitives/rewrite.h"

namespace ocellus {

/// A space whose axes were split into digits.
struct Refinement {
  Extents extents;   ///< Of variables 0, 1 and so on.
  Indices old_axes;  ///< Each original axis, from the new variables.
  Indices roots;     ///< The given expressions, in the new variables.
};

/// Splits each axis of `extents` that a root divides by one of its factors, so that the division
/// disappears: axis i of 12, read as (i / 4, i % 4), becomes axes of 3 and 4.
Refinement split_divided_axes(const Extents& extents, const Indices& roots);

/// If `indices` visit each element of `shape` exactly once as the variables run over `extents`,
/// gives those variables in terms of the element's coordinates, which are variables 0, 1 and so on.
/// Recognises any chain of transposes and rolls, and of reshapes that only split and join axes.
std::optional<Indices> invert(const Indices& indices, const Extents& extents, const Extents& shape);

}  // namespace ocellus
