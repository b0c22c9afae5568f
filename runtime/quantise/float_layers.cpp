#include "runtime/quantise/float_layers.h"

#include <algorithm>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/lower/lower.h"

namespace ocellus {
namespace {

using NameSet = std::set<std::string, std::less<>>;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> operators) {
  return std::ranges::count(operators, node.op) > 0;
}

bool has_subgraph(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const auto& entry) {
    return std::holds_alternative<std::shared_ptr<const Graph>>(entry.second);
  });
}

/// The constants, and what files make of them to store weights in another layout or type.
NameSet find_constants(const Graph& graph) {
  NameSet names = {""};
  for (const Constant& constant : graph.constants) names.insert(constant.name);
  for (const Node& node : graph.nodes) {
    const bool is_fixed =
        is_one_of(node, {"Constant", "Identity", "Cast", "Transpose", "Reshape", "Unsqueeze",
                         "DequantizeLinear"}) &&
        std::ranges::all_of(node.inputs, [&](const auto& name) { return names.contains(name); });
    if (is_fixed) names.insert(node.outputs.begin(), node.outputs.end());
  }
  return names;
}

std::vector<std::string> trace_back(const std::string& name, const Producers& producers) {
  std::vector<std::string> names = {name};
  while (producers.contains(names.back())) {
    const Node& node = *producers.at(names.back());
    const bool picks = is_one_of(node, {"Identity", "Transpose", "Reshape", "Flatten", "Squeeze",
                                        "Unsqueeze", "Split", "Slice", "MaxPool"}) ||
                       (node.op == "Resize" && node.text("mode", "nearest") == "nearest");
    if (!picks) break;
    names.push_back(node.inputs[0]);
  }
  return names;
}

std::optional<int> axis_of_channels(const Node& node, int rank) {
  if (node.op == "ConvTranspose")
    return node.integer("group", 1) == 1 ? std::optional(1) : std::nullopt;
  return node.op == "Conv" || node.flag("transB") ? 0 : rank - 1;
}

/// The tensors that reach an output without meeting another computed one, but in a Concat.
NameSet find_shown_tensors(const Graph& graph, const NameSet& constants,
                           const std::vector<FloatLayer>& layers) {
  NameSet shown;
  for (const TensorInfo& output : graph.outputs) shown.insert(output.name);
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    const auto is_shown = [&](const std::string& name) { return shown.contains(name); };
    if (std::ranges::none_of(node.outputs, is_shown) ||
        std::ranges::count(layers, position, &FloatLayer::node) > 0)
      continue;
    NameSet computed(node.inputs.begin(), node.inputs.end());
    std::erase_if(computed, [&](const std::string& name) { return constants.contains(name); });
    if (computed.size() == 1 || node.op == "Concat") shown.merge(computed);
  }
  return shown;
}

}  // namespace

std::vector<FloatLayer> find_float_layers(const Graph& graph) {
  const NameSet constants = find_constants(graph);
  const Producers producers = producers_in(graph);
  std::vector<FloatLayer> layers;
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    if (has_subgraph(node))
      log_warning(fmt::format("the layers within {} stay in float", node.describe()));
    if (!is_one_of(node, {"Conv", "ConvTranspose", "MatMul", "Gemm"}) ||
        constants.contains(node.inputs[0]) || !constants.contains(node.inputs[1]))
      continue;
    std::vector<std::string> inputs = trace_back(node.inputs[0], producers);
    const auto source = producers.find(inputs.back());
    if (source != producers.end() && source->second->op == "DequantizeLinear") continue;
    Graph alone{.outputs = {{node.inputs[1]}}, .constants = graph.constants, .nodes = graph.nodes};
    remove_unused(alone);
    const Tensor weights = evaluate_constant_graph(std::move(alone))[0];
    const auto rank = static_cast<int>(weights.shape().size());
    if (weights.type() == DataType::F32 && rank >= 2 && !weights.bytes().empty())
      layers.push_back({position, weights, axis_of_channels(node, rank), std::move(inputs)});
  }
  const std::vector<bool> feeds = find_feeding_nodes(graph, layers);
  const NameSet shown = find_shown_tensors(graph, constants, layers);
  for (FloatLayer& layer : layers)
    layer.is_last = !feeds[layer.node] || shown.contains(graph.nodes[layer.node].outputs[0]);
  return layers;
}

std::vector<bool> find_feeding_nodes(const Graph& graph, const std::vector<FloatLayer>& layers) {
  std::vector<bool> feeds(graph.nodes.size());
  NameSet feeding;
  auto layer = layers.rbegin();
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    feeds[position] =
        std::ranges::any_of(node.outputs, [&](const auto& name) { return feeding.contains(name); });
    const bool is_layer = layer != layers.rend() && layer->node == position;
    if (is_layer) ++layer;
    for (const std::string& name : node.needed_names()) {
      if ((is_layer || feeds[position]) && !name.empty()) feeding.insert(name);
    }
  }
  return feeds;
}

}  // namespace ocellus
