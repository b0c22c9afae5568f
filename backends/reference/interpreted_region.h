#pragma once

#include "backends/backend.h"

namespace ocellus {

/// Runs a region's primitives as they are, in the interpreter. It has no run-time sizes. Tensors on
/// the device are downloaded and uploaded by `backend`, which may be any.
std::shared_ptr<CompiledRegion> interpret_region(Backend& backend, const Graph& graph, Plan plan,
                                                 Interface interface);

}  // namespace ocellus
