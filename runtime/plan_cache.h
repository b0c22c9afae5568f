#pragma once

#include <list>

#include "backends/backend.h"

namespace ocellus {

struct Segment : CompiledSegment {
  SegmentKey key;
  /// Of a segment that is not the last: its first output goes to the host, and what it carries
  /// stays here.
  std::vector<Sink> sinks;
  /// The trips of a loop read what the last ones wrote, so two sets take turns.
  std::vector<Sink> spare_sinks;

  /// What the status words among a run's results say has gone wrong.
  std::optional<std::string> find_fault(const Graph& graph, const Results& results) const;
  /// Throws that.
  void check(const Graph& graph, const Results& results) const;

  /// The same for the segments of one compiled plan.
  const void* compiled_plan() const { return executable ? executable->compiled_plan() : this; }
};

/// A session's segments, by input shapes and by the data revealed before them.
class PlanCache {
 public:
  PlanCache(const Graph& graph, Backend& backend, size_t capacity)
      : graph_(graph), backend_(backend), capacity_(std::max<size_t>(capacity, 1)) {}

  std::shared_ptr<Segment> find(const SegmentKey& key);
  /// Past the capacity in compiled plans, drops those that were used longest ago. The latest
  /// `segments_in_use` count as one.
  void trim(size_t segments_in_use);
  void clear() { segments_.clear(); }

  /// Set for good once the model's segments have not fitted together with run-time sizes.
  bool fixes_sizes = false;

 private:
  Segment compile(const SegmentKey& key);
  std::vector<Sink> make_sinks(const Boundary& boundary);

  const Graph& graph_;
  Backend& backend_;
  size_t capacity_;
  std::list<std::shared_ptr<Segment>> segments_;
};

}  // namespace ocellus
