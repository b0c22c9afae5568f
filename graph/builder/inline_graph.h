#pragma once

#include "graph/builder/facts.h"
#include "graph/model/graph.h"

namespace ocellus {

/// Appends the nodes and constants of `part` to `graph`, with its inputs and outputs bound to those
/// of `call` in order, and its other names prefixed by the call's. A part that takes a batch of one
/// runs on each sample of a larger one. Its inputs must have the types and shapes that it declares.
void inline_graph(Graph& graph, const Graph& part, const Node& call);

/// What is known of that call's outputs. `part` is a model's graph. It throws if the model cannot
/// take such inputs in any run.
std::vector<Facts> check_call(const Graph& part, const Node& call, const std::vector<Facts>& given);

}  // namespace ocellus
