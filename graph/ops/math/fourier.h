#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// The transform of length `length` along the last axis but one of `x`, whose last axis holds one
/// real or two complex parts. A signal of another length is cut, or padded with zeros.
Value fourier_transform(Lowering& op, const Value& x, const Extent& length, bool inverse,
                        bool onesided);

}  // namespace ocellus
