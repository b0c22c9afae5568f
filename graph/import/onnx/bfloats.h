// bfloat16. A graph holds such a tensor as f32, and only a Cast rounds to it.
#pragma once

#include <set>

#include "graph/model/graph.h"
#include "schemas/onnx.pb.h"

namespace ocellus {

/// The tensors that the file says are bfloat16.
std::set<std::string> find_bfloats(const onnx::Graph& stored);

/// Has a CastLike whose pattern is one of them round, and the outputs among them too.
void round_to_bfloats(Graph& graph, const std::set<std::string>& names);

}  // namespace ocellus
