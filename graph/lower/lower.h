// From operators to primitives.
//
// Where a shape depends on data, the model is cut into segments. A segment ends by revealing that
// data; the next is lowered once it is known, and takes over the tensors that are still needed.
#pragma once

#include "graph/lower/arguments.h"
#include "graph/lower/boundary.h"
#include "graph/primitives/program.h"

namespace ocellus {

struct Lowered {
  Program program;
  Boundary boundary;
};

/// The first segment. `graph` must have been validated.
Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes);

/// The segment after those that the key describes.
Lowered lower_for_these_sizes(const Graph& graph, const SegmentKey& key);

/// Likewise, with the key's arguments as run-time sizes.
Lowered lower_for_any_size(const Graph& graph, const SegmentKey& key);

/// The first segment, with every loop lowered trip by trip. It is complete unless data decides a
/// shape. Most callers want only its shapes, and so no status word.
Lowered lower_unrolled(const Graph& graph, const std::vector<Shape>& input_shapes,
                       bool checks_values = false);

/// What a status word says has gone wrong, with the nodes' names. Nothing if all is well.
std::optional<std::string> describe_fault(const Graph& graph, const Status& status,
                                          const Tensor& word);

/// Validates a graph without inputs, and gives its outputs.
std::vector<Tensor> evaluate_constant_graph(Graph graph);

/// Replaces the declared types and shapes of the graph's outputs by inferred ones. With fixed input
/// shapes this checks every node of the first segment, and throws at the first that is wrong.
void infer_outputs(Graph& graph);

}  // namespace ocellus
