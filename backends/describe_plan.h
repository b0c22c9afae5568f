#pragma once

#include <ocellus/plan.h>

#include "graph/lower/interface.h"
#include "graph/planner/plan.h"

namespace ocellus {

struct KernelDescription {
  std::vector<size_t> primitives;  ///< Several, if they share a launch.
  std::string schedule;            ///< In words.
};

/// A PlanInfo at the present sizes, and what it takes to tell it for others.
struct PlanDescription {
  PlanInfo info;
  std::vector<TensorId> tensors;  ///< One for each in `info`.
  std::vector<size_t>
      shapes;  ///< For each kernel, the position there of the tensor whose shape it gives.
};

/// All but the count of launches.
PlanDescription describe_plan(const Graph& graph, const Plan& plan,
                              const std::vector<KernelDescription>& kernels,
                              const Interface& interface);

}  // namespace ocellus
