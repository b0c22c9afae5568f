#include "graph/builder/inline_graph.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/lower/validate.h"

namespace ocellus {
namespace {

/// A node that holds `tensor` to the type that a file declares, and keeps its scale.
Node port_of(const TensorInfo& declared, const std::string& tensor, const std::string& result,
             const Node& call) {
  Node node{"ocellus.Port",
            {tensor},
            {result},
            {{"name", declared.name}, {"type", to_onnx_type(declared.type)}},
            call.label()};
  if (!declared.scale.empty() && !declared.zero_point.empty()) {
    node.attributes["scale"] = declared.scale;
    node.attributes["zero_point"] = declared.zero_point;
  }
  return node;
}

/// Likewise, and to the shape.
Node input_port_of(const TensorInfo& input, const std::string& tensor, const Node& call) {
  Node node = port_of(input, tensor, call.label() + "/" + input.name + "/input port", call);
  if (!input.shape) return node;
  Shape sizes;
  for (const Dimension& dimension : *input.shape) sizes.push_back(dimension.size.value_or(-1));
  node.attributes["shape"] = sizes;
  return node;
}

/// An input of the graph that goes straight to a model is quantised and normalised as the model's
/// is.
void hand_up(const TensorInfo& inner, const std::string& name, Graph& graph) {
  const auto outer = std::ranges::find(graph.inputs, name, &TensorInfo::name);
  if (outer == graph.inputs.end() || outer->type != inner.type || !outer->scale.empty() ||
      !outer->std.empty())
    return;
  *outer = {name, inner.type, outer->shape, inner.scale, inner.zero_point, inner.mean, inner.std};
}

}  // namespace

void inline_graph(Graph& graph, const Graph& part, const Node& call) {
  require(call.inputs.size() == part.inputs.size(), "it has {} inputs, but the model takes {}",
          call.inputs.size(), part.inputs.size());
  require(call.outputs.size() <= part.outputs.size(), "it has {} outputs, but the model gives {}",
          call.outputs.size(), part.outputs.size());
  check_node_count(graph.nodes.size() + part.nodes.size());
  const std::string prefix = call.label() + "/";
  std::map<std::string, std::string> bound;
  const Attributes outermost = {{"depth", int64_t{0}}};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorInfo& input = part.inputs[i];
    hand_up(input, call.inputs[i], graph);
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

  // These come first, so that a wrong input is named before some layer fails on it.
  for (const TensorInfo& input : part.inputs)
    graph.nodes.push_back(input_port_of(input, rename(input.name), call));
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
    if (part.outputs[i].scale.empty() || call.outputs[i].empty()) continue;
    graph.nodes.push_back(
        port_of(part.outputs[i], call.outputs[i], prefix + call.outputs[i] + "/output port", call));
  }
}

}  // namespace ocellus
