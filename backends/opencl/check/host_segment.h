#pragma once

#include "backends/backend.h"
#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

/// The segment as the reference backend runs it, for a device that has no right kernel for a part
/// of it. Tensors that lie on the device are copied to the host and back.
CompiledSegment compile_for_host(Context& context, const Graph& graph, const SegmentKey& key);

}  // namespace ocellus::opencl
