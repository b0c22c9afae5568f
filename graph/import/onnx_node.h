#pragma once

#include "graph/base/fail.h"
#include "graph/model/graph.h"

namespace ocellus {

/// Turns a node as ONNX stores it into the graph's own form.
inline void adapt_onnx_node(Node& node) {
  // A hint about memory in opsets before 6, with no effect on results.
  node.attributes.erase("consumed_inputs");
  if (node.op == "Resize") node.attributes.emplace("whole_extent", int64_t{1});
}

/// For an input of `node` that had 4 bits, and is held as bytes. Most operators could tell those
/// from what they stand for.
inline void adapt_to_nibbles(Node& node, const std::string& input) {
  if (node.op == "com.microsoft.GatherBlockQuantized") {
    node.attributes["widened"] = int64_t{1};
  } else if (node.op != "DequantizeLinear" && node.op != "com.microsoft.DequantizeLinear") {
    fail(ErrorCode::Unsupported,
         "'{}' has 4 bits, which only DequantizeLinear and GatherBlockQuantized take", input);
  }
}

}  // namespace ocellus
