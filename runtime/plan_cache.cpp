#include "runtime/plan_cache.h"

#include <algorithm>

#include "backends/driver_life.h"
#include "graph/base/fail.h"

namespace ocellus {

namespace {

/// Another size is only laid out again, which takes little time.
constexpr size_t kSizesOfPlan = 4;

}  // namespace

std::optional<std::string> Segment::find_fault(const Graph& graph, const Results& results) const {
  size_t position = results.size() - boundary.statuses.size();
  for (const Status& status : boundary.statuses) {
    if (auto fault = describe_fault(graph, status, results[position++].value())) return fault;
  }
  return std::nullopt;
}

void Segment::check(const Graph& graph, const Results& results) const {
  if (const auto fault = find_fault(graph, results)) fail(ErrorCode::InvalidInput, "{}", *fault);
}

std::vector<Sink> PlanCache::make_sinks(const Boundary& boundary) {
  size_t outputs = boundary.complete ? graph_.outputs.size() : 1;
  for (const auto& [output, count] : boundary.counts) outputs = std::max(outputs, count + 1);
  std::vector<Sink> sinks(outputs);
  for (const auto& [type, shape] : boundary.carried)
    sinks.emplace_back(backend_.allocate_tensor(type, shape));
  sinks.resize(sinks.size() + boundary.loop_collections + boundary.statuses.size());
  return sinks;
}

Segment PlanCache::compile(const SegmentKey& key) {
  Segment segment{backend_.compile(key), key};
  if (segment.executable) segment.sinks = make_sinks(segment.boundary);
  if (segment.boundary.loop == LoopPoint::EndOfTrips)
    segment.spare_sinks = make_sinks(segment.boundary);
  return segment;
}

std::shared_ptr<Segment> PlanCache::find(const SegmentKey& key) {
  // Every segment of a run comes by here, and so does each round of a loop.
  safe_point();
  const auto found = std::ranges::find_if(segments_, [&](const auto& segment) {
    return segment->key.shapes == key.shapes && segment->key.cuts == key.cuts &&
           segment->key.fixes_sizes == key.fixes_sizes &&
           std::ranges::equal(segment->key.revealed, key.revealed, identical);
  });
  if (found != segments_.end()) {
    segments_.splice(segments_.begin(), segments_, found);
  } else {
    segments_.push_front(std::make_shared<Segment>(compile(key)));
  }
  return segments_.front();
}

void PlanCache::trim(size_t segments_in_use) {
  // For each compiled plan, how many of its sizes have been kept.
  std::map<const void*, size_t> sizes;
  size_t position = 0;
  std::erase_if(segments_, [&](const std::shared_ptr<Segment>& segment) {
    const void* plan = segment->compiled_plan();
    const bool is_in_use = position++ < segments_in_use;
    if (!is_in_use && !sizes.contains(plan) && sizes.size() + 1 >= capacity_ + segments_in_use)
      return true;
    return ++sizes[plan] > kSizesOfPlan && !is_in_use;
  });
}

}  // namespace ocellus
