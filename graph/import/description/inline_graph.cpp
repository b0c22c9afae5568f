#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "graph/lower/validate.h"

namespace ocellus {

void inline_graph(Graph& graph, const Graph& part, const Node& call) {
  require(call.inputs.size() == part.inputs.size(), "it has {} inputs, but the model takes {}",
          call.inputs.size(), part.inputs.size());
  require(call.outputs.size() <= part.outputs.size(), "it has {} outputs, but the model gives {}",
          call.outputs.size(), part.outputs.size());
  check_node_count(graph.nodes.size() + part.nodes.size());
  const std::string prefix = call.label() + "/";
  std::map<std::string, std::string> bound;
  const decltype(Node::attributes) outermost = {{"depth", int64_t{0}}};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorInfo& input = part.inputs[i];
    if (input.shape && !input.shape->empty() && input.shape->front().size == 1) {
      graph.nodes.push_back(
          {"ocellus.EachSample", {call.inputs[i]}, {prefix + input.name}, outermost});
    } else {
      bound[input.name] = call.inputs[i];
    }
  }
  const auto rename = [&](const std::string& name) {
    return bound.contains(name) ? bound[name] : prefix + name;
  };

  for (const auto& [name, tensor] : part.constants)
    graph.constants.push_back({rename(name), tensor});
  for (Node node : part.nodes) {
    node.name = prefix + node.label();
    node.rename(rename);
    if (node.op == "ocellus.EachSample" || node.op == "ocellus.JoinSamples")
      node.attributes["depth"] = std::min<int64_t>(node.integer("depth"), INT32_MAX) + 1;
    graph.nodes.push_back(std::move(node));
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    graph.nodes.push_back(
        {"ocellus.JoinSamples", {rename(part.outputs[i].name)}, {call.outputs[i]}, outermost});
  }
}

}  // namespace ocellus
