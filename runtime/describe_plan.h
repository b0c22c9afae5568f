#pragma once

#include <ocellus/plan.h>

#include "backends/backend.h"
#include "graph/model/graph.h"

namespace ocellus {

/// `is_last` says whether the plan's first outputs are the model's.
PlanInfo describe_plan(const Graph& graph, const Plan& plan, const Executable& executable,
                       bool is_last);

/// Adds a later stage's kernels and tensors. Its pool is taken to lie after the others.
void append_stage(PlanInfo& all, const PlanInfo& stage);

}  // namespace ocellus
