// Tensors that are empty in some runs, such as the boxes of a picture.
//
// No extent of a program is 0, since index arithmetic divides by extents. An extent n that data
// decides is therefore lowered as max(n, 1), and exact() gives n back. If n is 0, the tensor holds
// one row of anything, which is safe to compute on. That is right as long as every result of a node
// is empty too, so any other node guards that n is not 0, or that it is.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// What one node may assume of the extents that may be 0.
class EmptyTensors {
 public:
  /// `host_inputs` are the tensors among `inputs` that decide a shape.
  EmptyTensors(Sizes* sizes, Emptiness emptiness, const std::vector<Operand>& inputs,
               const std::vector<Value>& host_inputs);
  EmptyTensors(const EmptyTensors&) = delete;
  EmptyTensors& operator=(const EmptyTensors&) = delete;
  ~EmptyTensors();

  /// `inputs`, with an empty constant for each that the guards say is empty.
  static std::vector<Operand> settled(Lowering& op, std::vector<Operand> inputs);
  /// Adds the guards under which the node's results are right. False if they are wrong in this
  /// run. The guards then say which extents are 0, and the node must be lowered with those.
  bool guard(const std::vector<Operand>& outputs);

 private:
  Sizes* sizes_;
  Emptiness emptiness_;
  Indices doubtful_;  ///< The inputs' sizes that may stand for 0.
};

}  // namespace ocellus
