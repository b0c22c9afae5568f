// The EPContext node, which stands for a part in the model that `ep.context_enable` writes. It
// holds the part as an .ocel file, and so serves any device.
#pragma once

#include "graph/model/graph.h"
#include "runtime/bindings/onnxruntime/api.h"

namespace ocellus::provider {

Ort::Node make_context_node(const std::string& name, const Graph& part);

/// Whether it is an EPContext node of this provider's.
bool is_context_node(Ort::ConstNode node);

/// Adds the nodes and the constants that a context node holds.
void unpack_context_node(Ort::ConstNode node, Graph& graph);

}  // namespace ocellus::provider
