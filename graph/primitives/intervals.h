// Interval analysis: what values an expression can take, whatever the inputs are.
#pragma once

#include <cmath>
#include <unordered_map>

#include "graph/primitives/program.h"

namespace ocellus {

/// Both ends are included. That of a float holds for its finite values.
struct Interval {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  bool lies_within(const Interval& other) const { return low >= other.low && high <= other.high; }
  bool contains(double value) const { return low <= value && value <= high; }
};

constexpr Interval kHalfRange = {-65504, 65504};

/// It remembers what it has found, so the program's primitives must not change meanwhile.
class Intervals {
 public:
  explicit Intervals(const Program& program);

  Interval of(const Expr& expr);
  /// Of its live elements.
  Interval of(TensorId tensor);

 private:
  Interval derive(const Expr& expr);
  Interval derive(TensorId tensor);

  const Program& program_;
  std::vector<std::vector<size_t>> writers_;
  std::unordered_map<Expr, Interval, Expr::Hasher> expressions_;
  std::unordered_map<TensorId, Interval> tensors_;
  int depth_ = 0;
};

}  // namespace ocellus
