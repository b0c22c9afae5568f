#include "runtime/quantise/rewriter.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"
#include "graph/model/graph_editor.h"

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

constexpr const char* kQuantisedPrefix = "quantised/";

std::string add_rounded(GraphEditor& builder, const std::string& x, const ByteScale& own) {
  const std::string scale = builder.scalar(own.scale);
  const std::string zero =
      builder.constant(make_integer_tensor(DataType::U8, {}, {own.zero_point}));
  return builder.add("DequantizeLinear",
                     {builder.add("QuantizeLinear", {x, scale, zero}), scale, zero});
}

std::string add_rounded_weights(GraphEditor& builder, const FloatLayer& layer) {
  const WeightChannels channels(layer);
  const std::span<const float> weights = channels.values;
  require(std::ranges::all_of(weights, [](float x) { return std::isfinite(x); }),
          "{} has a weight that is not finite", builder.graph.nodes[layer.node].describe());
  std::vector<double> scales = channels.largest();
  for (double& scale : scales) scale = static_cast<float>(scale) / 127;
  std::ranges::replace_if(
      scales, [](double x) { return !std::isnormal(static_cast<float>(x)); }, 1);
  const NewTensor values = allocate(DataType::I8, layer.weights.shape());
  for (size_t i = 0; i < weights.size(); ++i)
    values.as<std::int8_t>()[i] =
        static_cast<std::int8_t>(std::lrint(weights[i] / scales[channels.channel_of(i)]));
  return builder.add("DequantizeLinear",
                     {builder.constant(values.tensor),
                      builder.constant(make_tensor(DataType::F32, {std::ssize(scales)}, scales))},
                     {{"axis", int64_t{channels.axis}}});
}

/// Has the nodes read other `names`, but for those at the positions `except`.
void redirect_readers(std::span<Node> nodes, const std::map<std::string, std::string>& names,
                      const std::set<size_t>& except) {
  for (size_t position = 0; position < nodes.size(); ++position) {
    for (std::string& name : nodes[position].inputs) {
      if (names.contains(name) && !except.contains(position)) name = names.at(name);
    }
  }
}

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
  const size_t own_nodes = graph.nodes.size();
  GraphEditor builder(std::move(graph), kQuantisedPrefix);
  const std::string switches = builder.add_input(
      {std::string(kSwitches), DataType::F32, to_dimensions({std::ssize(layers)})});
  const auto if_any = [&](const Shape& numbers, const std::string& rounded,
                          const std::string& plain) {
    const std::string own = builder.add("Gather", {switches, builder.integers(numbers)});
    const std::string is_on =
        builder.cast(builder.add("ReduceMax", {own}, {{"keepdims", int64_t{0}}}), DataType::Bool);
    return builder.add("Where", {is_on, rounded, plain});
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
    const std::string rounded = add_rounded_weights(builder, layer);
    const std::string weights = if_any({i}, rounded, builder.constant(layer.weights));
    builder.graph.nodes[layer.node].inputs[1] = weights;
  }
  std::map<std::string, std::string> names;
  for (const auto& [name, numbers] : readers)
    names[name] = if_any(numbers, add_rounded(builder, name, own_scales.at(name)), name);
  redirect_readers(std::span(builder.graph.nodes).first(own_nodes), names, beside);
  return std::move(builder.graph);
}

std::vector<std::string> add_squared_layers(Graph& graph, const std::vector<FloatLayer>& layers) {
  GraphEditor builder(std::move(graph), kQuantisedPrefix);
  std::vector<std::string> results;
  for (const FloatLayer& layer : layers) {
    if (!layer.is_last) continue;
    Node node = builder.graph.nodes[layer.node];
    if (node.has("alpha")) node.attributes["alpha"] = node.real("alpha") * node.real("alpha");
    const auto squared = [&](const std::string& x) { return builder.add("Mul", {x, x}); };
    // An attribute of old opsets that is about the bias.
    node.attributes.erase("broadcast");
    results.push_back(
        builder.add(node.op, {squared(node.inputs[0]), squared(node.inputs[1])}, node.attributes));
  }
  graph = std::move(builder.graph);
  return results;
}

Graph with_quantised_layers(Graph graph, const std::vector<FloatLayer>& layers,
                            const ByteScales& scales, const std::vector<LayerForm>& forms) {
  std::set<size_t> float_nodes = nodes_beside_layers(graph, layers);
  const size_t own_nodes = graph.nodes.size();
  GraphEditor builder(std::move(graph), kQuantisedPrefix);
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < layers.size(); ++i) {
    const FloatLayer& layer = layers[i];
    std::string weights = builder.graph.nodes[layer.node].inputs[1];
    if (forms[i] == LayerForm::Bytes) {
      weights = add_rounded_weights(builder, layer);
      for (const std::string& name : layer.inputs) {
        if (!names.contains(name))
          names[name] = add_rounded(builder, name, scales.at(layer.source()));
      }
    } else if (float_nodes.insert(layer.node);
               forms[i] == LayerForm::Halves && suit_halves(layer)) {
      const Tensor halves =
          make_tensor(DataType::F16, layer.weights.shape(), to_doubles(layer.weights));
      weights = builder.cast(builder.constant(halves), DataType::F32);
    }
    builder.graph.nodes[layer.node].inputs[1] = weights;
  }
  graph = std::move(builder.graph);
  redirect_readers(std::span(graph.nodes).first(own_nodes), names, float_nodes);
  std::vector<std::string> states;
  for (const Node& node : graph.nodes) {
    if (node.op == "ocellus.KeepState") states.push_back(node.outputs[0]);
  }
  remove_unused(graph, states);
  return graph;
}

}  // namespace ocellus
