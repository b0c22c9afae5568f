#pragma once

#include "backends/backend.h"
#include "backends/output_memory.h"
#include "graph/interpreter/vector/vector_interpreter.h"

namespace ocellus {

/// What the plans of a session share, while there is one.
struct HostResources {
  HostResources(const Simd& simd, int64_t threads) : processor(simd, threads) {}

  Processor processor;
  AlignedMemory pool;
  OutputMemory outputs;
};

/// Prepares each of the plan's primitives for the vector interpreter.
std::shared_ptr<CompiledRegion> prepare_on_host(std::shared_ptr<HostResources> resources,
                                                const Graph& graph, const Plan& plan,
                                                Interface interface);

}  // namespace ocellus
