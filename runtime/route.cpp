#include "runtime/route.h"

#include <algorithm>
#include <array>

#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus {
namespace {

/// So that a loop that data keeps going is an error, and no hang.
constexpr int64_t kMostTrips = 2'000'000;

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
  all.constant_bytes += segment.constant_bytes;
}

std::pair<DataType, Shape> type_and_shape(const Feed& feed) {
  return std::visit([](const auto& tensor) { return std::pair(tensor.type(), tensor.shape()); },
                    feed);
}

Tensor join_rows(const std::vector<Tensor>& parts) {
  Shape shape = parts[0].shape();
  shape[0] = 0;
  for (const Tensor& part : parts) {
    if (!std::ranges::equal(std::span(part.shape()).subspan(1), std::span(shape).subspan(1)))
      fail(ErrorCode::InvalidModel, "an output of a loop changes its shape between trips");
    shape[0] += part.shape()[0];
  }
  const NewTensor whole = allocate(parts[0].type(), shape);
  std::byte* next = whole.data;
  for (const Tensor& part : parts) next = std::ranges::copy(part.bytes(), next).out;
  return whole.tensor;
}

class RouteFinder {
 public:
  RouteFinder(const Graph& graph, PlanCache& plans, RandomState& random,
              const std::vector<Feed>& inputs, bool reports_faults)
      : graph_(graph),
        plans_(plans),
        random_(random),
        inputs_(inputs),
        reports_faults_(reports_faults) {
    key_.fixes_sizes = plans.fixes_sizes;
    for (const Feed& input : inputs) key_.shapes.push_back(type_and_shape(input).second);
  }

  Route find() && {
    try {
      follow();
    } catch (...) {
      plans_.trim(route_.size() + 1);
      throw;
    }
    plans_.trim(route_.size());
    std::erase_if(route_, [](const Leg& leg) { return !leg.segment->executable; });
    return std::move(route_);
  }

 private:
  using Feeds = std::vector<Feed>;

  /// Goes on to the last segment, or to the end of some trips of a loop, whose outputs it gives.
  Feeds follow() {
    const std::uint64_t count = random_.count++;
    while (true) {
      const std::shared_ptr<Segment> segment = plans_.find(key_);
      const Boundary& boundary = segment->boundary;
      const Feeds feeds = note({segment, feeds_for(boundary, count)});
      if (boundary.complete) return {};
      Feeds outputs = boundary.wanted_input ? wanted(*boundary.wanted_input) : run(*segment, feeds);
      if (boundary.loop == LoopPoint::EndOfTrips) return outputs;
      key_.cuts.push_back(boundary.cut);
      if (boundary.loop == LoopPoint::Entry) {
        repeat(boundary, std::move(outputs));
      } else {
        key_.revealed.emplace_back(std::get<TensorView>(outputs[0]));
        handed_.push_back(std::move(outputs));
      }
    }
  }

  /// A loop adds each of its compiled plans to the route once.
  const Feeds& note(Leg leg) {
    const auto known = std::ranges::find(route_, leg.segment->compiled_plan(), [](const Leg& each) {
      return each.segment->compiled_plan();
    });
    if (known == route_.end()) return route_.emplace_back(std::move(leg)).feeds;
    leg.runs = known->runs + 1;
    return (*known = std::move(leg)).feeds;
  }

  Feeds feeds_for(const Boundary& boundary, std::uint64_t count) const {
    Feeds feeds = inputs_;
    for (const auto& [input, from] : boundary.resident_inputs)
      feeds[input] = handed_[from.segment][from.output];
    for (const Handover& from : boundary.handovers)
      feeds.push_back(handed_[from.segment][from.output]);
    if (boundary.takes_random_state) {
      const std::array words = {random_.seed, random_.seed >> 32U, count, count >> 32U};
      const NewTensor state = allocate(DataType::U32, {4});
      std::ranges::transform(words, state.as<std::uint32_t>(),
                             [](std::uint64_t word) { return static_cast<std::uint32_t>(word); });
      feeds.emplace_back(state.tensor);
    }
    return feeds;
  }

  Feeds wanted(size_t input) const {
    if (!std::holds_alternative<TensorView>(inputs_[input])) {
      fail(ErrorCode::InvalidInput, "input '{}' decides a shape, so it must be on the host",
           graph_.inputs[input].name);
    }
    return {inputs_[input]};
  }

  Feeds run(Segment& segment, const Feeds& feeds) const {
    if (!segment.spare_sinks.empty()) std::swap(segment.sinks, segment.spare_sinks);
    Results results = segment.executable->start(feeds, segment.sinks, false)->wait();
    if (reports_faults_) segment.check(graph_, results);
    results.resize(results.size() - segment.boundary.statuses.size());
    Feeds outputs;
    for (const std::optional<Tensor>& result : results)
      outputs.push_back(result ? Feed(*result)
                               : Feed(std::get<DeviceTensor>(segment.sinks[outputs.size()])));
    return outputs;
  }

  /// Makes `values` the latest that is known of the loop that begins at `position`.
  void tell(size_t position, const Boundary& entry, const Feeds& values, bool is_running) {
    LoopStatus status{is_running};
    for (size_t i = 0; i < entry.loop_state; ++i) {
      Shape& shape = status.values.emplace_back(type_and_shape(values[1 + i])).second;
      const Shape& before = entry.carried[i].second;
      for (size_t axis = 0; shape.size() == before.size() && axis < shape.size(); ++axis) {
        if (shape[axis] == before[axis]) shape[axis] = LoopStatus::kUnchanged;
      }
    }
    for (const Feed& collected : std::span(values).subspan(1 + entry.carried.size()))
      status.values.push_back(type_and_shape(collected));
    key_.revealed.erase(key_.revealed.begin() + static_cast<std::ptrdiff_t>(position),
                        key_.revealed.end());
    status.write(key_.revealed);
    handed_.resize(key_.revealed.size());
    handed_[position] = values;
  }

  /// `values` are the outputs of the entry.
  void repeat(const Boundary& entry, Feeds values) {
    const size_t position = key_.revealed.size();
    const size_t cuts = key_.cuts.size();
    bool goes_on = to_integers(std::get<TensorView>(values[0]))[0] != 0;
    std::vector<std::vector<Tensor>> collections;
    for (int64_t made = 0;;) {
      values[0] = make_integer_tensor(DataType::I64, {}, {made});
      if (!goes_on) break;
      if (made >= kMostTrips)
        fail(ErrorCode::Unsupported, "a loop passes the limit of {} trips", kMostTrips);
      tell(position, entry, values, /*is_running=*/true);
      const Feeds outputs = follow();
      key_.cuts.resize(cuts);
      const std::vector<int64_t> progress = to_integers(std::get<TensorView>(outputs[0]));
      const size_t first_collected = 1 + entry.loop_state;
      for (size_t i = 1; i < first_collected; ++i) values[i] = outputs[i];
      collections.resize(outputs.size() - first_collected);
      for (size_t i = 0; i < collections.size(); ++i) {
        collections[i].push_back(first_rows(
            Tensor(std::get<TensorView>(outputs[first_collected + i])), progress[1] - made));
      }
      goes_on = progress[0] != 0;
      made = progress[1];
      plans_.trim(route_.size());
    }
    for (const std::vector<Tensor>& parts : collections) values.emplace_back(join_rows(parts));
    tell(position, entry, values, /*is_running=*/false);
  }

  const Graph& graph_;
  PlanCache& plans_;
  RandomState& random_;
  const Feeds& inputs_;
  bool reports_faults_;
  SegmentKey key_;
  std::vector<Feeds> handed_;  ///< Beside each revealed tensor, the outputs of its segment.
  Route route_;
};

}  // namespace

Route find_route(const Graph& graph, PlanCache& plans, RandomState& random,
                 const std::vector<Feed>& inputs, bool reports_faults) {
  try {
    return RouteFinder(graph, plans, random, inputs, reports_faults).find();
  } catch (const CutsDiffer& cause) {
    log_info(fmt::format("the sizes are compiled in: {}", cause.what()));
    plans.fixes_sizes = true;
    return RouteFinder(graph, plans, random, inputs, reports_faults).find();
  }
}

PlanInfo describe(const Route& route) {
  PlanInfo all;
  for (const Leg& leg : route) append_segment(all, leg.segment->info);
  return all;
}

}  // namespace ocellus
