// An operator's lowering is its shape rule, so a node is checked by lowering a graph of it alone.
#pragma once

#include "graph/builder/facts.h"
#include "graph/model/graph.h"

namespace ocellus {

/// What is known of the outputs of a small graph without subgraphs, whose nodes are in order. It
/// throws if the graph is wrong whatever its open sizes and its data are, and never if it may run.
std::vector<Facts> check_and_infer(const Graph& graph);

}  // namespace ocellus
