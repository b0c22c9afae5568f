#pragma once

#include "backends/opencl/driver/context.h"
#include "graph/primitives/call_site.h"

namespace ocellus::opencl {

/// Runs a user's function between two launches: it waits for the queue, downloads the inputs, and
/// uploads the outputs. `places` has the call's output, and then its inputs.
void call_on_host(Context& context, const cl::CommandQueue& queue, const CallSite& site,
                  const Shape& numbers, const std::vector<Place>& places);

}  // namespace ocellus::opencl
