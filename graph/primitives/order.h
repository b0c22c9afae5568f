// The order in which elements are sorted.
#pragma once

#include "graph/primitives/expr.h"

namespace ocellus {

/// Whether `a` goes strictly before `b` in ascending order, in which NaN comes last.
inline Expr ascends(const Expr& a, const Expr& b) {
  if (a->type == DataType::Bool) return ~a & b;
  return is_float(a->type) ? (a < b) | (is_nan(b) & ~is_nan(a)) : a < b;
}

}  // namespace ocellus
