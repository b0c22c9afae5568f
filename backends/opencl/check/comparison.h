// Runs families of kernels on their cases, and compares them with the reference backend.
#pragma once

#include <ocellus/self_test.h>

#include "backends/opencl/driver/context.h"
#include "backends/opencl/driver/target.h"

namespace ocellus::opencl {

/// A result for each of the families that can run on the target. Those that pass share one program.
std::vector<FamilyCheck> check_families(Context& context, const Target& target,
                                        const std::vector<std::string>& names);

}  // namespace ocellus::opencl
