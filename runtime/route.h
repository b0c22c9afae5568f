// The way of one run through a model's segments.
#pragma once

#include <ocellus/session.h>

#include "runtime/plan_cache.h"

namespace ocellus {

/// A segment, and what it runs on.
struct Leg {
  std::shared_ptr<Segment> segment;
  std::vector<Feed> feeds;
  int64_t runs = 1;  ///< More in a loop, of which it is then the last.
};

/// The segments of one run that have something to run. All but the last have been run.
using Route = std::vector<Leg>;

/// What the random operators draw from.
struct RandomState {
  std::uint64_t seed = 0;
  std::uint64_t count = 0;  ///< Of the runs so far, and of their loops' segments.
};

/// Runs as much as it takes to learn every shape, and every loop.
Route find_route(const Graph& graph, PlanCache& plans, RandomState& random,
                 const std::vector<Feed>& inputs, bool reports_faults);

/// All their kernels, and the sum of their pools.
PlanInfo describe(const Route& route);

}  // namespace ocellus
