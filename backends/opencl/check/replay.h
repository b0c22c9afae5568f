// Runs a model's kernels one by one, and compares each with the interpreter.
#pragma once

#include <ocellus/verify.h>

#include "graph/model/graph.h"

namespace ocellus::opencl {

/// As verify_kernels() describes. `inputs` are those of the graph, in order.
Replay replay_kernels(const Graph& graph, const std::vector<Tensor>& inputs,
                      const SessionOptions& options, std::optional<size_t> only);

}  // namespace ocellus::opencl
