// Which kernels a GPU runs as steps of a chain: link/work_queue.cl.
#pragma once

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// A chain has one work-group of this size on each compute unit. A kernel whose items work together
/// must have just this size to be a step.
constexpr int64_t kChainGroupSize = 256;
/// Of local memory, for the chain's table.
constexpr int64_t kChainLocalBytes = 10 << 10;

/// Whether it is so brief that a launch of its own would be a good part of its time. Its family
/// should then propose schedules that fit a chain.
bool wants_chain(const Work& work);

}  // namespace ocellus::opencl
