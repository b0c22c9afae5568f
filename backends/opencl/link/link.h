#pragma once

#include "backends/opencl/link/compiled_plan.h"
#include "graph/model/digest.h"

namespace ocellus::opencl {

/// Puts the kernels, one for each primitive, into one program with the entry points that launch
/// them.
CompiledPlan link(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
                  const GraphDigest& digest);

}  // namespace ocellus::opencl
