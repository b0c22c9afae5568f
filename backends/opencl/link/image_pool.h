// OpenCL does not define what a kernel reads through an image while it writes to that image's
// buffer, even in another part of it.
#pragma once

#include "backends/opencl/emit/kernel.h"
#include "graph/planner/plan.h"

namespace ocellus::opencl {

/// The plan with a pool of several buffers, so that no kernel writes to one that it reads as an
/// image. Nothing if no kernel would.
std::optional<Plan> separate_images(const Plan& plan, const std::vector<Kernel>& kernels,
                                    const Target& target);

}  // namespace ocellus::opencl
