// A look at the values that a network's last steps give, without the cost of running its layers.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// The tensor `name` of a graph with fixed inputs, which are all mid-grey. The sums of each
/// convolution and matrix product are replaced by `swing` and `-swing` in turn, so with a swing of
/// 0 a layer gives its bias; a small network is then run as it is. Nothing if the tensor takes a
/// graph break, or much work even so.
std::optional<Tensor> probe_tensor(Graph graph, const std::string& name, float swing);

}  // namespace ocellus
