// What a tensor from inside a graph needs, to be an output like the model's own.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// Gives a row for each sample to the outputs that lie in a part which is run on each sample. The
/// nodes must be in topological order.
void join_output_samples(Graph& graph);

/// Gives each quantised output that has none the scale and the zero point that the graph uses for
/// it. The nodes must be in topological order.
void infer_output_scales(Graph& graph);

}  // namespace ocellus
