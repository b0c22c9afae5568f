#include "graph/import/onnx/bfloats.h"

#include <algorithm>

#include "graph/import/onnx/tensor.h"
#include "graph/model/graph_editor.h"

namespace ocellus {

std::set<std::string> find_bfloats(const onnx::Graph& stored) {
  std::set<std::string> names;
  for (const auto* values : {&stored.input(), &stored.output()}) {
    for (const onnx::ValueInfo& value : *values) {
      if (value.type().tensor_type().elem_type() == kOnnxBfloat) names.insert(value.name());
    }
  }
  for (const onnx::Tensor& tensor : stored.initializer()) {
    if (tensor.data_type() == kOnnxBfloat) names.insert(tensor.name());
  }
  const auto gives_bfloats = [](const onnx::Attribute& attribute) {
    return (attribute.name() == "to" && attribute.i() == kOnnxBfloat) ||
           (attribute.name() == "value" && attribute.t().data_type() == kOnnxBfloat);
  };
  for (const onnx::Node& node : stored.node()) {
    if (node.output_size() == 1 && std::ranges::any_of(node.attribute(), gives_bfloats))
      names.insert(node.output(0));
  }
  return names;
}

void round_to_bfloats(Graph& graph, const std::set<std::string>& names) {
  if (names.empty()) return;
  GraphEditor builder(std::move(graph), "bfloat16/");
  const Attributes to_bfloat = {{"to", int64_t{kOnnxBfloat}}};
  std::vector<Node> roundings;
  for (Node& node : builder.graph.nodes) {
    if (node.op == "CastLike" && node.inputs.size() == 2 && names.contains(node.inputs[1])) {
      node.op = "Cast";
      node.inputs.pop_back();
      node.attributes = to_bfloat;
    }
    if (node.op == "Cast") continue;
    for (std::string& name : node.outputs) {
      if (!names.contains(name) ||
          std::ranges::count(builder.graph.outputs, name, &TensorInfo::name) == 0)
        continue;
      roundings.push_back({"Cast", {builder.fresh_name("unrounded")}, {name}, to_bfloat});
      name = roundings.back().inputs[0];
    }
  }
  for (Node& rounding : roundings) builder.add_node(std::move(rounding));
  graph = std::move(builder.graph);
}

}  // namespace ocellus
