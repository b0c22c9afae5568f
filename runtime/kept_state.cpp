#include "runtime/kept_state.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/model_access.h"

namespace ocellus {

StatefulModel expose_state(const Model& model) {
  const Graph& own = ModelAccess::graph(model);
  if (std::ranges::count(own.nodes, "ocellus.KeepState", &Node::op) == 0) return {model};
  Graph graph = own;
  std::vector<Tensor> initial;
  for (const Node& keeper : own.nodes) {
    if (keeper.op != "ocellus.KeepState") continue;
    const auto reader =
        std::ranges::find(graph.nodes, std::vector{keeper.inputs[0]}, &Node::outputs);
    require(reader != graph.nodes.end() && reader->op == "ocellus.State",
            "{}: its first input must come from an ocellus.State", keeper.describe());
    const auto first = std::ranges::find(own.constants, reader->inputs[0], &Constant::name);
    require(first != own.constants.end(), "{}: it needs a constant, and one ocellus.KeepState",
            reader->describe());
    reader->inputs[0] = keeper.inputs[0] + "/kept";
    graph.inputs.push_back(
        {reader->inputs[0], first->tensor.type(), to_dimensions(first->tensor.shape())});
    graph.outputs.push_back({keeper.outputs[0], first->tensor.type(), graph.inputs.back().shape});
    initial.push_back(first->tensor);
  }
  return {ModelAccess::reopen(std::move(graph)), std::move(initial)};
}

}  // namespace ocellus
