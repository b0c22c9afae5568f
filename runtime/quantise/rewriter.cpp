#include "runtime/quantise/rewriter.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"

namespace ocellus {
namespace {

class Additions {
 public:
  explicit Additions(Graph& graph) : graph_(graph), original_nodes_(graph.nodes.size()) {}

  std::string constant(const Tensor& tensor) {
    graph_.constants.push_back({fresh_name(), tensor});
    return graph_.constants.back().name;
  }

  std::string add(const std::string& op, std::vector<std::string> inputs,
                  decltype(Node::attributes) attributes = {}) {
    graph_.nodes.push_back({op, std::move(inputs), {fresh_name()}, std::move(attributes)});
    return graph_.nodes.back().outputs[0];
  }

  std::string rounded(const std::string& x, const ByteScale& own) {
    const std::string scale = constant(make_tensor(DataType::F32, {}, {own.scale}));
    const std::string zero = constant(make_integer_tensor(DataType::U8, {}, {own.zero_point}));
    return add("DequantizeLinear", {add("QuantizeLinear", {x, scale, zero}), scale, zero});
  }

  std::string rounded_weights(const FloatLayer& layer) {
    const Shape& shape = layer.weights.shape();
    const int axis = layer.channel_axis.value_or(0);
    const size_t channels = layer.channel_axis ? shape[axis] : 1;
    const size_t run = element_count(Shape(shape.begin() + axis + 1, shape.end()));
    const std::span<const float> weights = layer.weights.values<float>();
    std::vector<double> scales(channels);
    for (size_t i = 0; i < weights.size(); ++i) {
      require(std::isfinite(weights[i]), "{} has a weight that is not finite",
              graph_.nodes[layer.node].describe());
      double& scale = scales[i / run % channels];
      scale = std::max<double>(scale, std::fabs(weights[i]) / 127);
    }
    std::ranges::replace_if(
        scales, [](double x) { return !std::isnormal(static_cast<float>(x)); }, 1);
    const NewTensor steps = allocate(DataType::I8, shape);
    for (size_t i = 0; i < weights.size(); ++i)
      steps.as<std::int8_t>()[i] =
          static_cast<std::int8_t>(std::lrint(weights[i] / scales[i / run % channels]));
    return add("DequantizeLinear",
               {constant(steps.tensor),
                constant(make_tensor(DataType::F32, {std::ssize(scales)}, scales))},
               {{"axis", int64_t{axis}}});
  }

  /// In the graph's own nodes, but for those at the positions `except`.
  void redirect(const std::map<std::string, std::string>& names,
                const std::set<size_t>& except = {}) {
    for (size_t position = 0; position < original_nodes_; ++position) {
      for (std::string& name : graph_.nodes[position].inputs) {
        if (names.contains(name) && !except.contains(position)) name = names.at(name);
      }
    }
  }

 private:
  std::string fresh_name() {
    return fmt::format("quantised/{}", graph_.nodes.size() + graph_.constants.size());
  }

  Graph& graph_;
  size_t original_nodes_;
};

/// Whether most would keep their digits as halves, and none would overflow.
bool suit_halves(const Tensor& weights) {
  const float largest = std::fabs(
      std::ranges::max(weights.values<float>(), {}, [](float x) { return std::fabs(x); }));
  return largest > 1e-2 && largest < 6e4;
}

}  // namespace

Graph with_switches(Graph graph, const std::vector<FloatLayer>& layers, const ByteScales& scales) {
  Additions more(graph);
  const std::string switches(kSwitches);
  graph.inputs.push_back({switches, DataType::F32, to_dimensions({std::ssize(layers)})});
  const auto if_any = [&](const Shape& numbers, const std::string& rounded,
                          const std::string& plain) {
    const std::string own =
        more.add("Gather", {switches, more.constant(make_integer_tensor(
                                          DataType::I64, {std::ssize(numbers)}, numbers))});
    const std::string is_on =
        more.add("Cast", {more.add("ReduceMax", {own}, {{"keepdims", int64_t{0}}})},
                 {{"to", to_onnx_type(DataType::Bool)}});
    return more.add("Where", {is_on, rounded, plain});
  };
  std::map<std::string, Shape> readers;
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    const FloatLayer& layer = layers[i];
    readers[layer.source()].push_back(i);
    const std::string weights =
        if_any({i}, more.rounded_weights(layer), more.constant(layer.weights));
    graph.nodes[layer.node].inputs[1] = weights;
  }
  std::map<std::string, std::string> names;
  for (const auto& [source, numbers] : readers)
    names[source] = if_any(numbers, more.rounded(source, scales.at(source)), source);
  more.redirect(names);
  return graph;
}

Graph with_quantised_layers(Graph graph, const std::vector<FloatLayer>& layers,
                            const ByteScales& scales, const std::vector<bool>& stays_float) {
  Additions more(graph);
  std::map<std::string, std::string> names;
  std::set<size_t> float_nodes;
  for (size_t i = 0; i < layers.size(); ++i) {
    const FloatLayer& layer = layers[i];
    std::string weights = graph.nodes[layer.node].inputs[1];
    if (!stays_float[i]) {
      weights = more.rounded_weights(layer);
      for (const std::string& name : layer.inputs) {
        if (!names.contains(name)) names[name] = more.rounded(name, scales.at(layer.source()));
      }
    } else if (float_nodes.insert(layer.node); suit_halves(layer.weights)) {
      const Tensor halves =
          make_tensor(DataType::F16, layer.weights.shape(), to_doubles(layer.weights));
      weights = more.add("Cast", {more.constant(halves)}, {{"to", to_onnx_type(DataType::F32)}});
    }
    graph.nodes[layer.node].inputs[1] = weights;
  }
  more.redirect(names, float_nodes);
  std::vector<std::string> states;
  for (const Node& node : graph.nodes) {
    if (node.op == "ocellus.KeepState") states.push_back(node.outputs[0]);
  }
  remove_unused(graph, states);
  return graph;
}

}  // namespace ocellus
