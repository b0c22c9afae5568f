// What plain and transposed convolutions share.
#pragma once

#include "graph/ops/math/contraction.h"

namespace ocellus {

/// The weights' spatial extents, checked against 'kernel_shape'. They are pinned, as kernels unroll
/// their taps.
Shape kernel_of(const Lowering& op, const Value& weights);

/// A contraction over an NC... input; the caller adds its weights.
SumOfProducts over_channels(const Value& x, int64_t groups, const Extent& channels,
                            const std::vector<Window>& windows);

/// Sets the output to `sum`, plus input 2 if there is one.
void output_with_bias(Lowering& op, const Extents& shape, const ElementRule& sum);

}  // namespace ocellus
