// From operators to primitives.
//
// Where a shape depends on data, the model is cut into segments. A segment ends by revealing that
// data; the next is lowered once it is known, and takes over the tensors that are still needed.
#pragma once

#include "graph/lower/arguments.h"
#include "graph/primitives/program.h"

namespace ocellus {

/// An output of an earlier segment.
struct Handover {
  size_t segment = 0;
  size_t output = 0;
};

/// How a segment is joined to the others.
struct Boundary {
  /// The segment's inputs are the model's, then one for each of these.
  std::vector<Handover> handovers;
  /// If not, the segment's first output is the data to reveal, and the others are `carried`.
  bool complete = true;
  std::vector<std::pair<DataType, Shape>> carried;  ///< At the present sizes.
  /// If the data is an input of the model, its position: then there is nothing to run.
  std::optional<size_t> wanted_input;
  /// For each of the model's outputs that has a live count, which further output holds that count.
  std::map<size_t, size_t> counts;
};

struct Lowered {
  Program program;
  Boundary boundary;
};

/// The segment after those that gave `revealed`. `graph` must have been validated.
Lowered lower(const Graph& graph, const std::vector<Shape>& input_shapes,
              const std::vector<Tensor>& revealed = {});

/// Likewise, with the key's arguments as run-time sizes.
Lowered lower_for_any_size(const Graph& graph, const SegmentKey& key);

/// Replaces the declared types and shapes of the graph's outputs by inferred ones. With fixed input
/// shapes this checks every node of the first segment, and throws at the first that is wrong.
void infer_outputs(Graph& graph);

}  // namespace ocellus
