#pragma once

#include "runtime/bindings/onnxruntime/api.h"

namespace ocellus::provider {

/// Groups the nodes that are `taken` into the fewest parts that can each run as one node. `nodes`
/// are in topological order.
std::vector<std::vector<const OrtNode*>> partition(const std::vector<Ort::ConstNode>& nodes,
                                                   const std::vector<bool>& taken);

}  // namespace ocellus::provider
