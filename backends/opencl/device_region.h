// A region's plan on an OpenCL device: compiled, or found in the cache.
#pragma once

#include "backends/opencl/compiler.h"
#include "backends/opencl/execute/executor.h"
#include "backends/opencl/plan_store.h"
#include "backends/opencl/tune/tuned_schedules.h"

namespace ocellus::opencl {

/// What a session's regions share.
struct RegionMaker {
  const Compiler& compiler;
  Constants& constants;
  const TunedSchedules& tuned;
  PlanStore store;
  std::shared_ptr<PoolBuffer> pool = std::make_shared<PoolBuffer>();

  // As in Backend.
  std::shared_ptr<CompiledRegion> compile(const Plan& plan, Interface interface,
                                          std::optional<Hash> name) const;
  std::shared_ptr<CompiledRegion> find_stored(Hash name) const;
};

}  // namespace ocellus::opencl
