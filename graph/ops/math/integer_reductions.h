// Reductions of integers whose result fits its type where the sum on the way does not. They use no
// doubles, which a device may not have.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

// Each keeps `axes`, with an extent of 1, and truncates its result.

/// Exact.
Value integer_mean(Lowering& op, const Value& x, const std::vector<int>& axes);
/// The Euclidean norm: exact below 2^36, and above that as precise as an f32.
Value integer_norm(Lowering& op, const Value& x, const std::vector<int>& axes);
Value integer_log_sum(Lowering& op, const Value& x, const std::vector<int>& axes);
Value integer_log_sum_exp(Lowering& op, const Value& x, const std::vector<int>& axes);

}  // namespace ocellus
