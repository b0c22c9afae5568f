#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

/// Asks the context's device, and probes it for what these options could use. A probe runs a small
/// kernel and checks its results; a success is cached.
/// Only a model that `has_integer_layers` waits for the probe of their instructions.
Target find_target(Context& context, const SessionOptions& options,
                   bool has_integer_layers = false);

}  // namespace ocellus::opencl
