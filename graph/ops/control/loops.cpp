#include "graph/ops/control/loops.h"

#include <algorithm>
#include <cmath>

#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

constexpr int64_t kShortLoopTrips = 16;
constexpr int64_t kMostCountedTrips = 128;
constexpr int64_t kMostCountedPrimitives = 8192;
/// Where the surroundings ask for unrolling.
constexpr int64_t kMostUnrolledTrips = 10'000;

// A small trip takes less time than its launch, so a segment makes several. This much work takes as
// long as a few launches, and bounds what is wasted past the loop's end.
constexpr double kOperationsInSegment = 4e6;
constexpr int64_t kMostTripsInSegment = 32;
constexpr int64_t kPrimitivesInSegment = 640;

void check_condition(const Value& condition) {
  require(condition.type == DataType::Bool && condition.size() == 1,
          "a condition must be one bool, not {} {}", name_of(condition.type),
          to_string(condition.shape));
}

Trip make_trip(const Loop& loop, const Value& number, const std::vector<Value>& state) {
  Trip trip = loop.body(number, state);
  check_condition(trip.goes_on);
  return trip;
}

std::vector<Value> with_stacks(Lowering& op, const Loop& loop, const std::vector<Trip>& trips,
                               std::vector<Value> results) {
  for (size_t i = 0; i < loop.collections.size(); ++i) {
    std::vector<Value> parts;
    for (const Trip& trip : trips) parts.push_back(trip.collected[i]);
    results.push_back(stack(op, parts, loop.collections[i]));
  }
  return results;
}

/// Nothing if the loop turns out to be too long, or to follow its data.
std::optional<std::vector<Value>> unroll(Lowering& op, const Loop& loop) {
  Surroundings& around = op.around();
  const bool must = around.unrolls_loops();
  Extent limit = INT64_MAX;
  // Not whenever the limit is fixed, as every segment must make the same choice.
  if (loop.limit && (must || op.slot(*loop.limit).data ||
                     (around.has_fixed_sizes() && around.is_known(*loop.limit))))
    limit = op.known_sizes(*loop.limit)[0];
  if (!must && limit > kShortLoopTrips) return std::nullopt;

  std::vector<Trip> trips;
  Trip latest{loop.goes_on, loop.state};
  for (int64_t made = 0; made < limit; ++made) {
    const bool goes_in_place = must ? around.unrolls_loops() : around.is_known(latest.goes_on);
    if (!goes_in_place || made == kMostUnrolledTrips) return std::nullopt;
    // What earlier trips collected was kept at earlier cuts.
    if (!is_true(op, latest.goes_on, concatenate(latest.state, latest.collected))) break;
    const TensorId before = latest.goes_on.id;
    latest =
        make_trip(loop, op.constant(make_integer_tensor(DataType::I64, {}, {made})), latest.state);
    require(loop.limit || latest.goes_on.id != before, "the loop never ends");
    trips.push_back(latest);
  }
  return with_stacks(op, loop, trips, latest.state);
}

/// What one trip has lowered to.
struct TripLoad {
  int64_t primitives = 1;
  double operations = 1;  ///< Infinite if it is not known.
  bool has_layers = false;

  TripLoad(Surroundings& around, size_t first) {
    for (const Primitive& primitive : std::span(around.program().primitives).subspan(first)) {
      ++primitives;
      has_layers = has_layers || primitive.contract() != nullptr;
      // Weights are dequantised and transposed ahead.
      if (around.is_known({primitive.output})) continue;
      operations += primitive.is_special() || !is_fixed(primitive.extents)
                        ? HUGE_VAL
                        : estimate_operations(primitive);
    }
  }

  int64_t trips_in_segment() const {
    const auto affordable = static_cast<int64_t>(kOperationsInSegment / operations);
    return std::clamp(std::min(kPrimitivesInSegment / primitives, affordable), int64_t{1},
                      kMostTripsInSegment);
  }
};

/// Nothing is then fused or folded from one trip into the next, so all trips share their kernels.
void keep_apart(const Lowering& op, const std::vector<Value>& carried) {
  for (const Value& value : carried) {
    // Some exporters hand weights from trip to trip.
    const bool is_small = surely_at_most(value.size(), 1);
    op.slot(value).is_kept = is_small || !op.around().is_known(value);
  }
}

Value successor(Lowering& op, const Value& number) {
  return op.map(DataType::I64, {}, [&](const Indices&) { return number.scalar() + 1; });
}

/// Whether a trip left the state in its shapes.
bool keeps_shapes(const std::vector<Value>& before, const std::vector<Value>& after) {
  bool keeps = true;
  for (size_t i = 0; i < before.size(); ++i) {
    require(before[i].type == after[i].type, "the body turns its state from {} into {}",
            name_of(before[i].type), name_of(after[i].type));
    keeps = keeps && surely_equal(before[i].shape, after[i].shape);
  }
  return keeps;
}

Value within_limit(Lowering& op, const Loop& loop, const Expr& goes_on, const Expr& made) {
  return op.map(DataType::Bool, {}, [&](const Indices&) {
    return loop.limit ? goes_on & (made < cast(loop.limit->scalar(), DataType::I64)) : goes_on;
  });
}

/// For a loop of small layers that constants alone bring to an end, such as a recurrent layer over
/// a fixed length. False for any other.
bool unroll_counted(Lowering& op, const Loop& loop, std::vector<Value>& state) {
  Surroundings& around = op.around();
  Value made = op.constant(make_integer_tensor(DataType::I64, {}, {0}));
  Value goes_on = loop.goes_on;
  int64_t most = 1;
  for (int64_t trips = 0;; ++trips) {
    const std::optional<Tensor> known =
        around.cheap_constant(within_limit(op, loop, goes_on.scalar(), made.scalar()));
    if (!known) return false;
    if (to_integers(*known)[0] == 0) return true;
    if (trips >= most) return false;
    const size_t first = around.program().primitives.size();
    const Trip trip = make_trip(loop, made, state);
    if (!keeps_shapes(state, trip.state)) return false;
    if (trips == 0) {
      const TripLoad load(around, first);
      if (!load.has_layers || load.operations > kOperationsInSegment) return false;
      most = std::min(kMostCountedTrips, kMostCountedPrimitives / load.primitives);
    }
    state = trip.state;
    goes_on = trip.goes_on;
    made = successor(op, made);
    keep_apart(op, concatenate(state, {made}));
  }
}

/// Trips past the loop's end are computed too, which is safe, but change nothing.
void lower_trips(Lowering& op, const Loop& loop, const LoopPhase& phase) {
  Surroundings& around = op.around();
  const size_t first = around.program().primitives.size();
  const size_t cuts = around.cuts();
  std::vector<Trip> trips = {make_trip(loop, phase.trips, phase.state)};
  const bool is_regular = keeps_shapes(phase.state, trips[0].state) && around.cuts() == cuts;
  const TripLoad load(around, first);
  const int64_t count = is_regular ? load.trips_in_segment() : 1;

  std::vector<Value> state = trips[0].state;
  Value made = successor(op, phase.trips);
  Value goes_on = within_limit(op, loop, trips[0].goes_on.scalar(), made.scalar());
  while (std::ssize(trips) < count) {
    if (load.has_layers) keep_apart(op, concatenate(state, {made, goes_on}));
    around.speculate(goes_on, [&] { trips.push_back(make_trip(loop, made, state)); });
    const Trip& trip = trips.back();
    const Expr counts = goes_on.scalar();
    for (size_t i = 0; i < state.size(); ++i) {
      state[i] = op.map(state[i].type, state[i].shape, [&](const Indices& at) {
        return select(counts, trip.state[i](at), state[i](at));
      });
    }
    made = op.map(DataType::I64, {},
                  [&](const Indices&) { return made.scalar() + cast(counts, DataType::I64); });
    goes_on = within_limit(op, loop, counts & trip.goes_on.scalar(), made.scalar());
  }
  const Value progress = op.map(DataType::I64, {2}, [&](const Indices& at) {
    return select(equal(at[0], 0), cast(goes_on.scalar(), DataType::I64), made.scalar());
  });
  around.end_trips(progress, state, with_stacks(op, loop, trips, {}));
}

}  // namespace

bool is_true(const Lowering& op, const Value& condition, const std::vector<Value>& still_needed) {
  check_condition(condition);
  return to_integers(op.known(condition, still_needed))[0] != 0;
}

Value stack(Lowering& op, const std::vector<Value>& parts, const TensorInfo& declared) {
  if (parts.empty())
    return op.declare(declared.type, concatenate({0}, fixed_shape(declared).value_or(Shape{})));
  std::vector<Operand> rows;
  for (const Value& part : parts) {
    require(part.shape == parts[0].shape, "output '{}' changes its shape between trips",
            declared.name);
    rows.emplace_back(op.reshape(part, concatenate<Extent>({1}, parts[0].shape)));
  }
  return op.call("Concat", rows, {{"axis", 0}});
}

std::vector<Value> lower_loop(Lowering& op, const Loop& loop) {
  check_condition(loop.goes_on);
  require(!loop.limit || (is_integer(loop.limit->type) && loop.limit->size() == 1),
          "the count of trips must be one integer");
  if (auto results = unroll(op, loop)) return *std::move(results);
  // What a loop collects would go to another place in each trip, and so take another kernel.
  if (std::vector<Value> state = loop.state;
      loop.collections.empty() &&
      op.around().try_without_cuts([&] { return unroll_counted(op, loop, state); }))
    return state;

  const Value enters = within_limit(op, loop, loop.goes_on.scalar(), number(DataType::I64, 0));
  std::vector<Value> still_needed = loop.still_needed;
  if (loop.limit) still_needed.push_back(*loop.limit);
  const LoopPhase phase = op.around().enter_loop(enters, loop.state, still_needed);
  if (phase.is_running) lower_trips(op, loop, phase);
  return phase.collected.empty() ? with_stacks(op, loop, {}, phase.state)
                                 : concatenate(phase.state, phase.collected);
}

}  // namespace ocellus
