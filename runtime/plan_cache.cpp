#include "runtime/plan_cache.h"

#include <algorithm>

#include "graph/base/fail.h"

namespace ocellus {

namespace {

/// Another size is only laid out again, which takes little time.
constexpr size_t kSizesOfPlan = 4;

/// Adds a later segment's kernels and tensors. Its pool is taken to lie after the others.
void append_segment(PlanInfo& all, const PlanInfo& segment) {
  for (KernelInfo kernel : segment.kernels) {
    for (size_t& position : kernel.reads) position += all.tensors.size();
    for (size_t& position : kernel.writes) position += all.tensors.size();
    all.kernels.push_back(std::move(kernel));
  }
  for (PlannedTensor tensor : segment.tensors) {
    if (tensor.pool_offset) *tensor.pool_offset += all.pool_bytes;
    all.tensors.push_back(std::move(tensor));
  }
  all.outputs = segment.outputs;
  all.launches += segment.launches;
  all.pool_bytes += segment.pool_bytes;
  all.peak_live_bytes += segment.peak_live_bytes;
}

}  // namespace

PlanInfo describe(const Route& route) {
  PlanInfo all;
  for (const Leg& leg : route) append_segment(all, leg.segment->info);
  return all;
}

Segment PlanCache::compile(const SegmentKey& key) {
  Segment segment{backend_.compile(key), key};
  if (!segment.executable) return segment;
  const Boundary& boundary = segment.boundary;
  size_t outputs = boundary.complete ? graph_.outputs.size() : 1;
  for (const auto& [output, count] : boundary.counts) outputs = std::max(outputs, count + 1);
  segment.sinks.resize(outputs);
  for (const auto& [type, shape] : boundary.carried)
    segment.sinks.emplace_back(backend_.allocate_tensor(type, shape));
  return segment;
}

std::shared_ptr<Segment> PlanCache::find(const SegmentKey& key) {
  const auto found = std::ranges::find_if(segments_, [&](const auto& segment) {
    return segment->key.shapes == key.shapes &&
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
    const void* plan = segment->executable ? segment->executable->compiled_plan() : segment.get();
    const bool is_in_use = position++ < segments_in_use;
    if (!is_in_use && !sizes.contains(plan) && sizes.size() + 1 >= capacity_ + segments_in_use)
      return true;
    return ++sizes[plan] > kSizesOfPlan && !is_in_use;
  });
}

std::shared_ptr<Segment> PlanCache::first_segment(const std::vector<Shape>& shapes) {
  std::shared_ptr<Segment> segment = find({shapes});
  trim(1);
  return segment;
}

Route PlanCache::find_route(const std::vector<Feed>& inputs) {
  SegmentKey key;
  for (const Feed& input : inputs)
    key.shapes.push_back(std::visit([](const auto& tensor) { return tensor.shape(); }, input));
  Route route;
  try {
    while (true) {
      Leg& leg = route.emplace_back(Leg{find(key), inputs});
      const Segment& segment = *leg.segment;
      if (segment.boundary.wanted_input) {
        const auto* view = std::get_if<TensorView>(&inputs[*segment.boundary.wanted_input]);
        if (view == nullptr) {
          fail(ErrorCode::InvalidInput, "input '{}' decides a shape, so it must be on the host",
               graph_.inputs[*segment.boundary.wanted_input].name);
        }
        key.revealed.emplace_back(*view);
        continue;
      }
      for (const auto& [earlier, output] : segment.boundary.handovers) {
        if (output == 0) {
          leg.feeds.emplace_back(key.revealed[earlier]);
        } else {
          leg.feeds.emplace_back(std::get<DeviceTensor>(route[earlier].segment->sinks[output]));
        }
      }
      if (segment.boundary.complete) break;
      key.revealed.push_back(
          segment.executable->start(leg.feeds, segment.sinks, false)->wait()[0].value());
    }
  } catch (...) {
    trim(route.size() + 1);
    throw;
  }
  trim(route.size());
  std::erase_if(route, [](const Leg& leg) { return !leg.segment->executable; });
  return route;
}

}  // namespace ocellus
