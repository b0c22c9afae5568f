// A layer's sums reach the next tensor's quantised values by one multiplication, as in other
// runtimes.
//
//   quantise(relu(sums * s + bias), t)    ->    round(clamp((sums + bias / s) * (s / t)))
#pragma once

#include "graph/ops/quantised/types.h"

namespace ocellus {

/// A tensor of a rescalable type, before its clamp, over a positive `unit` that is folded into its
/// scales.
Value rescale(Lowering& op, const Quantisation& type, double unit);

/// sums * scales + bias, where `sums` are those of sum_products_exactly() and the others broadcast.
Value scale_sums(Lowering& op, Value sums, const Value& scales, Operand bias = {});

}  // namespace ocellus
