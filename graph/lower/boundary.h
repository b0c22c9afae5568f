// How the segments of a model are joined, as the lowering and the runtime agree on it.
#pragma once

#include <ocellus/tensor.h>

#include <map>
#include <stdexcept>
#include "graph/base/hash.h"
#include "graph/primitives/status.h"

namespace ocellus {

/// An output of an earlier segment.
struct Handover {
  size_t segment = 0;  ///< The position of what it revealed.
  size_t output = 0;
};

enum class LoopPoint : std::uint8_t {
  None,
  /// The first output says whether to make a trip, and the next ones are the state. Later segments
  /// are handed the count of trips in place of the first, the state as it is then, and after the
  /// carried tensors what the loop has collected.
  Entry,
  /// The outputs are those of Surroundings::end_trips.
  EndOfTrips,
};

struct Boundary {
  /// The segment's inputs are the model's, then one for each of these, then any random state.
  std::vector<Handover> handovers;
  /// If not, the segment's first output is the data to reveal, and the next ones are `carried`.
  bool complete = true;
  std::vector<std::pair<DataType, Shape>> carried;  ///< At the present sizes.
  /// If the data is an input of the model, its position: then there is nothing to run.
  std::optional<size_t> wanted_input;
  /// For each of the model's outputs that has a live count, which further output holds that count.
  std::map<size_t, size_t> counts;

  LoopPoint loop = LoopPoint::None;
  size_t loop_state = 0;
  size_t loop_collections = 0;
  /// The model's inputs that were put on the device before a loop, so that no trip uploads them.
  std::map<size_t, Handover> resident_inputs;
  bool takes_random_state = false;
  /// Stands for where the segment ends, and for what each of its outputs is.
  Hash cut;
  /// The last outputs are status words, one for each of these.
  std::vector<Status> statuses;
};

/// Thrown if lowering a later segment does not come to the cuts that the earlier ones made. Each is
/// simplified by what it knows of the sizes, which could decide what has to be carried. With fixed
/// sizes they always agree.
struct CutsDiffer : std::logic_error {
  CutsDiffer() : logic_error("the segments of the model do not fit together") {}
};

/// What the segments in and after a loop are told of it.
struct LoopStatus {
  /// For an extent of the state that is as it was before the loop.
  static constexpr int64_t kUnchanged = -1;

  bool is_running = false;
  /// The state; and if the loop has ended after a trip or more, then what it has collected.
  std::vector<std::pair<DataType, Shape>> values;

  /// As revealed data, in which the extents are run-time sizes.
  void write(std::vector<Tensor>& revealed) const;
  /// Advances `position` past it.
  static LoopStatus read(const std::vector<Tensor>& revealed, size_t& position);
};

}  // namespace ocellus
