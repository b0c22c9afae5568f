// How DynamicQuantizeLinear fits u8 to the range of some values, and to 0.
#pragma once

#include "graph/primitives/expr.h"

namespace ocellus {

inline Expr dynamic_scale(const Expr& least, const Expr& most) {
  const Expr span = max(most, 0) - min(least, 0);
  return select(equal(span, 0), like(span, 1), span / 255);
}

/// As a float.
inline Expr dynamic_zero_point(const Expr& least, const Expr& scale) {
  return apply(Op::Rint, clamp(-min(least, 0) / scale, 0, 255));
}

}  // namespace ocellus
