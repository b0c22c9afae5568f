#pragma once

#include "graph/primitives/expr.h"

namespace ocellus::opencl {

/// A value where its windows reach no padding, so that it needs no clamps and no masks there.
struct Interior {
  Expr value;
  /// Whether that is right for all the lanes. Here the axis's variable is the first lane's place.
  Expr holds;
};

/// Nothing if `value` has no edges along that axis, which has `extent` and is taken in vectors.
std::optional<Interior> find_interior(const Expr& value, int axis, const Extent& extent,
                                      int64_t lanes);

}  // namespace ocellus::opencl
