// The small graphs on which each family of kernels is checked.
#pragma once

#include "backends/opencl/driver/target.h"
#include "graph/model/sample_graph.h"

namespace ocellus::opencl {

/// Adds inputs, nodes and outputs that need no family but this one and `map`. Each `copy` has other
/// inputs.
void add_case(SampleGraph& sample, std::string_view family, const Target& target, unsigned copy);

}  // namespace ocellus::opencl
