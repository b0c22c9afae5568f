// From operators to primitives, for given input shapes.
#pragma once

#include "graph/graph.h"
#include "graph/primitives/program.h"

namespace ocellus {

struct Lowered {
  Program program;
  /// False if a shape depends on a tensor that only a run can give. The program's one output is
  /// then that tensor: run it, add the result to `revealed`, and lower again.
  bool complete = true;
  /// The position of that tensor among the inputs, if it is one: then nothing needs to run.
  std::optional<size_t> wanted_input;
};

/// `graph` must have been validated.
Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes,
              const std::vector<Tensor>& revealed = {});

/// Replaces the declared types and shapes of the graph's outputs by inferred ones. With fixed input
/// shapes this checks every node, and throws at the first that is wrong.
void infer_outputs(Graph& graph);

}  // namespace ocellus
