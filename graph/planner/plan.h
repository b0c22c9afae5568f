#pragma once

#include "graph/planner/memory.h"
#include "graph/planner/passes.h"

namespace ocellus {

/// A program ready for a backend: one kernel for each primitive, in order.
struct Plan {
  Program program;
  std::vector<PlannedLaunch> launches;  ///< Each primitive is in one.
  Pool pool;  ///< Has a placement for each tensor; those of intermediate tensors count.
  int64_t peak_live_bytes = 0;
  /// If there are any, the planner has added an output: the status word that names them.
  Status overflows;
};

Plan make_plan(Program program, const DeviceTraits& device);

/// Without any rewriting: what the reference backend runs, so that it checks the passes.
Plan make_unfused_plan(Program program);

}  // namespace ocellus
