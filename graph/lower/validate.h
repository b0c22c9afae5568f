#pragma once

#include "graph/model/definition.h"

namespace ocellus {

/// Checks all that needs no shapes: that operators and attributes are known, that each name is
/// defined once, and that there is no cycle. Puts the nodes in topological order. A node that is
/// kept as unknown passes.
void validate(Graph& graph);

/// Importers call this as they go, so that a huge graph is refused before it is built.
void check_node_count(size_t count);

/// Throws one error that lists every unsupported operator, with a count and a node's name. One that
/// is `given` passes, but a node that is kept as unknown does not.
void check_operators_are_supported(const Graph& graph, const Definer& given = {});

}  // namespace ocellus
