#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// Refuses a node of `written` that normalises a frame's levels of 0..255 by a mean and a deviation
/// for 0..1. The graph need not be validated.
void check_statistics(const Graph& graph, const std::vector<Node>& written);

}  // namespace ocellus
