#pragma once

#include "backends/opencl/execute/constants.h"
#include "backends/opencl/tune/tuned_schedules.h"
#include "graph/model/digest.h"

namespace ocellus::opencl {

/// Times each Contraction of a plan under other schedules, and stores the fastest.
struct Tuner {
  Context& context;
  Constants& constants;
  const GraphDigest& digest;
  const Target& target;
  TunedSchedules& tuned;

  TuneProgress search(const std::vector<Plan>& plans, const TuneOptions& options) const;
};

}  // namespace ocellus::opencl
