// The graph behind a Model, for the rest of Ocellus.
#pragma once

#include <ocellus/model.h>

#include "graph/model/graph.h"

namespace ocellus {

struct ModelAccess {
  /// Validates the graph, and infers its outputs.
  static Model make(Graph graph);
  /// Only validates the graph of an .ocel file, whose outputs were inferred before it was written.
  static Model reopen(Graph graph);
  static const Graph& graph(const Model& model) { return *model.graph_; }
};

/// The position of the input or output called `name`. The error lists those that there are.
size_t position_of(const std::vector<TensorInfo>& tensors, std::string_view name,
                   std::string_view kind);

/// Throws, with what the input takes, unless the type and the shape suit it.
void check_input(const TensorInfo& input, DataType type, const Shape& shape);

/// Gives the inputs that `shapes` names those shapes, which must suit them.
void fix_shapes(std::vector<TensorInfo>& inputs, const InputShapes& shapes);

}  // namespace ocellus
