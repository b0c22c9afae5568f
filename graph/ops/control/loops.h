// What Loop and Scan share. A short loop is lowered trip by trip, and so is a longer one of small
// layers that constants bring to an end. The body of any other is lowered once, as a segment that
// the host repeats.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

struct Trip {
  Value goes_on;  ///< One bool.
  std::vector<Value> state;
  std::vector<Value> collected;
};

struct Loop {
  Operand limit;  ///< One i64: the most trips.
  Value goes_on;
  std::vector<Value> state;
  /// What the body's outputs to collect are declared as, for a loop that makes no trip.
  std::vector<TensorInfo> collections;
  /// `number` is an i64 scalar.
  std::function<Trip(const Value& number, const std::vector<Value>& state)> body;
  /// What `body` reads besides the tensors that have names.
  std::vector<Value> still_needed;
};

/// The last state, and then each collection, with the trips along a new first axis.
std::vector<Value> lower_loop(Lowering& op, const Loop& loop);

/// Cuts the model, if it takes a run to learn.
bool is_true(const Lowering& op, const Value& condition,
             const std::vector<Value>& still_needed = {});

/// Along a new first axis.
Value stack(Lowering& op, const std::vector<Value>& parts, const TensorInfo& declared);

}  // namespace ocellus
