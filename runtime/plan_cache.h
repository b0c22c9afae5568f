#pragma once

#include <ocellus/session.h>

#include <list>

#include "backends/backend.h"

namespace ocellus {

struct Segment : CompiledSegment {
  SegmentKey key;
  /// Of a segment that is not the last: its first output goes to the host, the others stay here.
  std::vector<Sink> sinks;
};

/// A segment, and what it runs on.
struct Leg {
  std::shared_ptr<Segment> segment;
  std::vector<Feed> feeds;
};

/// The segments of one run that have something to run. All but the last have been run.
using Route = std::vector<Leg>;

/// All their kernels, and the sum of their pools.
PlanInfo describe(const Route& route);

/// A session's segments, by input shapes and by the data revealed before them. Past `capacity`
/// compiled plans, the one that was used longest ago is dropped.
class PlanCache {
 public:
  PlanCache(const Graph& graph, Backend& backend, size_t capacity)
      : graph_(graph), backend_(backend), capacity_(std::max<size_t>(capacity, 1)) {}

  std::shared_ptr<Segment> first_segment(const std::vector<Shape>& shapes);
  /// Runs as much as it takes to learn every shape.
  Route find_route(const std::vector<Feed>& inputs);
  void clear() { segments_.clear(); }

 private:
  std::shared_ptr<Segment> find(const SegmentKey& key);
  Segment compile(const SegmentKey& key);
  void trim(size_t segments_in_use);

  const Graph& graph_;
  Backend& backend_;
  size_t capacity_;
  std::list<std::shared_ptr<Segment>> segments_;
};

}  // namespace ocellus
