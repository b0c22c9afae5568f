#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// Checks all that needs no shapes: that operators and attributes are known, that each name is
/// defined once, and that there is no cycle. Puts the nodes in topological order.
void validate(Graph& graph);

/// Importers call this as they go, so that a huge graph is refused before it is built.
void check_node_count(size_t count);

/// Throws one error that lists every unsupported operator, with a count and a node's name.
void check_operators_are_supported(const Graph& graph);

}  // namespace ocellus
