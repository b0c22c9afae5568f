// The cuts between segments. Earlier segments are lowered again each time, and so end at the same
// places with the same tensors, which become inputs of the segment that is wanted.
#pragma once

#include <set>

#include "graph/lower/boundary.h"
#include "graph/lower/host_values.h"
#include "graph/ops/lowering.h"

namespace ocellus {

/// Unwinds a lowering that cannot go on until a run has given these.
struct SegmentEnd {
  std::vector<Value> outputs;
};

/// Each cut either has been passed by the run, or throws SegmentEnd.
class Cuts {
 public:
  /// The model's inputs are the first `input_count` tensors.
  Cuts(Program& program, Boundary& boundary, HostValues& host, const std::vector<Tensor>& revealed,
       size_t input_count)
      : program_(program),
        boundary_(boundary),
        host_(host),
        revealed_(revealed),
        input_count_(static_cast<TensorId>(input_count)) {}

  size_t passed() const { return position_; }
  /// The next of those that arguments_of() lists.
  Extent next_argument(int64_t present);

  /// Gives the host `value`. `live` are the tensors that are needed later.
  void reveal(const Value& value, const std::set<TensorId>& live);
  LoopPhase enter_loop(const Value& goes_on, const std::vector<Value>& state,
                       const std::set<TensorId>& live);
  [[noreturn]] void end_trips(const Value& progress, const std::vector<Value>& state,
                              const std::vector<Value>& collected);

 private:
  Value as_stored(TensorId id) const;
  /// Adds those of `live` that this segment has computed from its inputs.
  void add_computed(const std::set<TensorId>& live, std::vector<Value>& outputs);
  /// The first of `outputs` goes to the host, and so do the last `collections`.
  [[noreturn]] void end_segment(const std::vector<Value>& outputs, size_t collections = 0);
  void take_over(TensorId id, Handover from);
  Value new_input(DataType type, const Extents& shape, Handover from);

  Program& program_;
  Boundary& boundary_;
  HostValues& host_;
  const std::vector<Tensor>& revealed_;
  TensorId input_count_;
  size_t position_ = 0;   ///< In `revealed_`.
  size_t arguments_ = 0;  ///< Taken so far.
};

}  // namespace ocellus
