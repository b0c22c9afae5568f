#pragma once

#include "graph/primitives/expr.h"

namespace ocellus::opencl {

/// A Map with its tensors addressed: store `value` at `offset`, for each point of `extents`.
struct LoopNest {
  Extents extents;
  Expr offset;
  Expr value;
  Expr is_needed = boolean(true);  ///< Where this is false the work may be left undone.
};

/// The same work with the fewest axes and divisions, and the axes in the output's memory order.
/// No axis is split if that would break the innermost one's vectors of `kept_width`.
LoopNest simplify(const LoopNest& nest, int64_t kept_width = 1);

}  // namespace ocellus::opencl
