// What values indices take at the present sizes. It records no guard, so it changes no plan.
#pragma once

#include <functional>
#include <unordered_map>

#include "graph/primitives/expr.h"

namespace ocellus {

/// Serves one program, and remembers its expressions.
class IndexSearch {
 public:
  using Test = std::function<bool(const Shape& point)>;

  /// With each run-time size replaced by its present value.
  Expr at_present_sizes(const Expr& root);
  Indices at_present_sizes(const Indices& roots);

  /// A value of `indices` that passes the test. It tries the ends of the variables' ranges, some
  /// points between, and any data. So a point that it gives can occur, and it may miss others.
  std::optional<Shape> find_point(const Indices& indices, const Test& test);
  /// Likewise, a value outside `allowed`. A range alone proves no fault, since it may be loose.
  std::optional<int64_t> find_outside(const Expr& position, Range allowed);

 private:
  std::unordered_map<Expr, Expr, Expr::Hasher> fixed_;
  std::unordered_map<Expr, Range, Expr::Hasher> searched_;  ///< With no value found outside that.
};

}  // namespace ocellus
