// A lowering decides by the present values of its sizes, so a check must give open sizes some.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// A shape for each of a graph's inputs.
using Trial = std::vector<Shape>;

/// Large sizes, small ones, and 1 for each. The first two have no 1 and no size in common.
std::vector<Trial> usual_trials(const Graph& graph);

/// For a graph that takes none of those: sizes made of the numbers that it holds, likeliest first.
std::vector<Trial> further_trials(const Graph& graph);

/// Whether each open size has two values among these.
bool vary_every_open_size(const Graph& graph, const std::vector<Trial>& trials);

/// Copies in which each input of open rank has some rank, likeliest first.
std::vector<Graph> with_trial_ranks(const Graph& graph);

}  // namespace ocellus
