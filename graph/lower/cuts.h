// The cuts between segments. Earlier segments are lowered again each time, and so end at the same
// places with the same tensors, which become inputs of the segment that is wanted.
#pragma once

#include "graph/lower/arguments.h"
#include "graph/lower/boundary.h"
#include "graph/lower/host_values.h"
#include "graph/ops/lowering.h"

namespace ocellus {

/// Unwinds a lowering that cannot go on until a run has given these.
struct SegmentEnd {
  std::vector<Value> outputs;
};

/// A point of the lowering.
struct CutPoint {
  Shape path;  ///< The position of the node in each graph that it lies in.
  /// What is needed later, in an order that depends on the graph alone. A tensor may come again.
  std::vector<TensorId> live;
};

/// Each cut either has been passed by the run, or throws SegmentEnd.
class Cuts {
 public:
  /// The model's inputs are the first `input_count` tensors.
  Cuts(Program& program, Boundary& boundary, HostValues& host, const SegmentKey& key,
       size_t input_count)
      : program_(program),
        boundary_(boundary),
        host_(host),
        revealed_(key.revealed),
        expected_(key.cuts),
        input_count_(static_cast<TensorId>(input_count)) {}

  size_t passed() const { return passed_; }
  /// Throws CutsDiffer if the run has passed more.
  void check_none_is_left() const;
  /// The next of those that arguments_of() lists.
  Extent next_argument(int64_t present);

  /// Gives the host `value`.
  void reveal(const Value& value, const CutPoint& point);
  LoopPhase enter_loop(const Value& goes_on, const std::vector<Value>& state,
                       const CutPoint& point);
  [[noreturn]] void end_trips(const Value& progress, const std::vector<Value>& state,
                              const std::vector<Value>& collected);

 private:
  Value as_stored(TensorId id) const;
  /// Whether the run has passed this cut. If not, it is the segment's end.
  bool has_passed(const CutPoint& point, LoopPoint kind, const std::vector<Value>& outputs);
  /// Adds the live tensors that this segment has computed from its inputs, and perhaps the model's
  /// inputs that are not on the device yet.
  void add_computed(const CutPoint& point, bool takes_inputs, std::vector<Value>& outputs);
  /// The first of `outputs` goes to the host, and so do the last `collections`.
  [[noreturn]] void end_segment(const std::vector<Value>& outputs, size_t collections = 0);
  void take_over(TensorId id, Handover from);
  Value new_input(DataType type, const Extents& shape, Handover from);

  Program& program_;
  Boundary& boundary_;
  HostValues& host_;
  const std::vector<Tensor>& revealed_;
  const std::vector<Hash>& expected_;
  TensorId input_count_;
  size_t position_ = 0;   ///< In `revealed_`.
  size_t passed_ = 0;     ///< In `expected_`.
  size_t arguments_ = 0;  ///< Taken so far.
};

}  // namespace ocellus
