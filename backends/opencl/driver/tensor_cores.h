#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

/// Whether the device compiles the inline PTX of kernels/halves.cl, and computes a product rightly
/// with it. A success is cached.
bool probe_tensor_cores(Context& context);

}  // namespace ocellus::opencl
