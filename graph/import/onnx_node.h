#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// Turns a node as ONNX stores it into the graph's own form.
inline void adapt_onnx_node(Node& node) {
  // A hint about memory in opsets before 6, with no effect on results.
  node.attributes.erase("consumed_inputs");
  if (node.op == "Resize") node.attributes.emplace("whole_extent", int64_t{1});
}

}  // namespace ocellus
