// A layer's sums reach the next tensor's steps by one multiplication, as in other runtimes.
//
//   quantise(relu(sums * s + bias), t)    ->    round(clamp((sums + bias / s) * (s / t)))
#pragma once

#include <cmath>

#include "graph/ops/lowering.h"

namespace ocellus {

/// An f32 tensor that is a sum of scaled steps, perhaps clamped.
struct Rescalable {
  using Division = std::function<Value(Lowering&, double unit)>;

  /// Gives the tensor before its clamp, over a positive `unit` that is folded into its constants.
  Division divide;
  size_t cuts = 0;         ///< That lie before it. After another, its terms are no longer at hand.
  std::vector<int> nodes;  ///< The positions of those whose work `divide` and the clamp do.
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

/// `x`, which `divide` gives too. It is left as it is unless it is f32.
Value with_division(Lowering& op, Value x, Rescalable::Division divide);

/// Null if it has no such form here.
const Rescalable* rescalable(const Lowering& op, const Value& x);

/// `x` over `unit`, element by element.
Value over(Lowering& op, const Value& x, double unit);

/// sums * scales + bias, where `sums` are those of sum_steps_exactly() and the others broadcast.
Value scale_sums(Lowering& op, Value sums, const Value& scales, Operand bias = {});

}  // namespace ocellus
