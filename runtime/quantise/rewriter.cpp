#include "runtime/quantise/rewriter.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"

namespace ocellus {
namespace {

/// A layer's weights, by the output channels that can each have a scale.
struct WeightChannels {
  explicit WeightChannels(const FloatLayer& layer)
      : values(layer.weights.values<float>()), axis(layer.channel_axis.value_or(0)) {
    const Shape& shape = layer.weights.shape();
    count = layer.channel_axis ? shape[axis] : 1;
    run = element_count(Shape(shape.begin() + axis + 1, shape.end()));
  }

  size_t channel_of(size_t position) const { return position / run % count; }
  /// The largest magnitude in each.
  std::vector<double> largest() const {
    std::vector<double> all(count);
    for (size_t i = 0; i < values.size(); ++i)
      all[channel_of(i)] = std::max<double>(all[channel_of(i)], std::fabs(values[i]));
    return all;
  }

  std::span<const float> values;
  int axis;
  size_t count;
  size_t run;
};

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
    const WeightChannels channels(layer);
    const std::span<const float> weights = channels.values;
    require(std::ranges::all_of(weights, [](float x) { return std::isfinite(x); }),
            "{} has a weight that is not finite", graph_.nodes[layer.node].describe());
    std::vector<double> scales = channels.largest();
    for (double& scale : scales) scale = static_cast<float>(scale) / 127;
    std::ranges::replace_if(
        scales, [](double x) { return !std::isnormal(static_cast<float>(x)); }, 1);
    const NewTensor steps = allocate(DataType::I8, layer.weights.shape());
    for (size_t i = 0; i < weights.size(); ++i)
      steps.as<std::int8_t>()[i] =
          static_cast<std::int8_t>(std::lrint(weights[i] / scales[channels.channel_of(i)]));
    return add("DequantizeLinear",
               {constant(steps.tensor),
                constant(make_tensor(DataType::F32, {std::ssize(scales)}, scales))},
               {{"axis", int64_t{channels.axis}}});
  }

  /// In the graph's own nodes, but for those at the positions `except`.
  void redirect(const std::map<std::string, std::string>& names, const std::set<size_t>& except) {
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

/// Whether most would keep their digits as halves, as would each channel's largest, and none would
/// overflow.
bool suit_halves(const FloatLayer& layer) {
  constexpr double kLeastNormalHalf = 0x1p-14;
  const std::vector<double> channels = WeightChannels(layer).largest();
  const double largest = std::ranges::max(channels);
  return largest > 1e-2 && largest < 6e4 &&
         std::ranges::none_of(channels, [](double x) { return x > 0 && x < kLeastNormalHalf; });
}

/// The positions of the nodes that have a way to an output past all layers, or lead to no layer. No
/// error is measured on that way, so they must not read what has been rounded.
std::set<size_t> nodes_beside_layers(const Graph& graph, const std::vector<FloatLayer>& layers) {
  const std::vector<bool> feeds = find_feeding_nodes(graph, layers);
  std::set<std::string> leaving;
  for (const TensorInfo& output : graph.outputs) leaving.insert(output.name);
  std::set<size_t> positions;
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    if (std::ranges::count(layers, position, &FloatLayer::node) > 0 || node.op == "Shape") continue;
    const auto leaves = [&](const std::string& name) { return leaving.contains(name); };
    if (feeds[position] && std::ranges::none_of(node.outputs, leaves)) continue;
    positions.insert(position);
    for (const std::string& name : node.needed_names()) {
      if (!name.empty()) leaving.insert(name);
    }
  }
  return positions;
}

}  // namespace

Graph with_switches(Graph graph, const std::vector<FloatLayer>& layers, const ByteScales& scales) {
  const std::set<size_t> beside = nodes_beside_layers(graph, layers);
  std::set<std::string> picked_beside;
  for (const size_t position : beside)
    picked_beside.insert(graph.nodes[position].outputs.begin(),
                         graph.nodes[position].outputs.end());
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
  std::map<std::string, ByteScale> own_scales;
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    const FloatLayer& layer = layers[i];
    // What is picked from a rounded source is rounded already, unless the picker reads it in float.
    for (const std::string& name : layer.inputs) {
      if (name != layer.source() && !picked_beside.contains(name)) continue;
      readers[name].push_back(i);
      own_scales[name] = scales.at(layer.source());
    }
    const std::string weights =
        if_any({i}, more.rounded_weights(layer), more.constant(layer.weights));
    graph.nodes[layer.node].inputs[1] = weights;
  }
  std::map<std::string, std::string> names;
  for (const auto& [name, numbers] : readers)
    names[name] = if_any(numbers, more.rounded(name, own_scales.at(name)), name);
  more.redirect(names, beside);
  return graph;
}

std::vector<std::string> add_squared_layers(Graph& graph, const std::vector<FloatLayer>& layers) {
  Additions more(graph);
  std::vector<std::string> results;
  for (const FloatLayer& layer : layers) {
    if (!layer.is_last) continue;
    Node node = graph.nodes[layer.node];
    if (node.has("alpha")) node.attributes["alpha"] = node.real("alpha") * node.real("alpha");
    const auto squared = [&](const std::string& x) { return more.add("Mul", {x, x}); };
    std::vector<std::string> inputs = {squared(node.inputs[0]), squared(node.inputs[1])};
    results.push_back(more.add(node.op, inputs, node.attributes));
    // Without the attribute of old opsets that is about the bias.
    graph.nodes.back().attributes.erase("broadcast");
  }
  return results;
}

Graph with_quantised_layers(Graph graph, const std::vector<FloatLayer>& layers,
                            const ByteScales& scales, const std::vector<LayerForm>& forms) {
  std::set<size_t> float_nodes = nodes_beside_layers(graph, layers);
  Additions more(graph);
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < layers.size(); ++i) {
    const FloatLayer& layer = layers[i];
    std::string weights = graph.nodes[layer.node].inputs[1];
    if (forms[i] == LayerForm::Bytes) {
      weights = more.rounded_weights(layer);
      for (const std::string& name : layer.inputs) {
        if (!names.contains(name)) names[name] = more.rounded(name, scales.at(layer.source()));
      }
    } else if (float_nodes.insert(layer.node);
               forms[i] == LayerForm::Halves && suit_halves(layer)) {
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
