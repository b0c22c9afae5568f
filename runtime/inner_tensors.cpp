#include "runtime/inner_tensors.h"

#include <algorithm>
#include <set>

#include "graph/model/graph_editor.h"

namespace ocellus {
namespace {

/// The depths of the EachSample nodes that a tensor comes from, with no JoinSamples between.
using OpenDepths = std::map<std::string, std::set<int64_t>>;

OpenDepths find_open_depths(const Graph& graph) {
  OpenDepths open;
  for (const Node& node : graph.nodes) {
    std::set<int64_t> depths;
    for (const std::string& name : node.needed_names())
      depths.insert(open[name].begin(), open[name].end());
    if (node.op == "ocellus.EachSample") depths.insert(node.integer("depth"));
    if (node.op == "ocellus.JoinSamples") depths.erase(node.integer("depth"));
    for (const std::string& name : node.outputs) open[name] = depths;
  }
  return open;
}

/// The input that holds the scale of an operator's result. The zero point follows it.
std::optional<size_t> result_scale_position(std::string_view op) {
  static constexpr std::array<std::pair<std::string_view, size_t>, 12> kPositions = {
      {{"QuantizeLinear", 1},
       {"QLinearConv", 6},
       {"QLinearMatMul", 6},
       {"QGemm", 7},
       {"QLinearAdd", 6},
       {"QLinearMul", 6},
       {"QLinearConcat", 0},
       {"QLinearAveragePool", 3},
       {"QLinearGlobalAveragePool", 3},
       {"QLinearLeakyRelu", 3},
       {"QLinearSigmoid", 3},
       {"QLinearSoftmax", 3}}};
  for (const auto& [name, position] : kPositions) {
    if (name == op) return position;
  }
  return std::nullopt;
}

/// Whether this output holds elements of the node's first input, and so has its scale.
bool keeps_scale(const Node& node, size_t output) {
  static constexpr auto kOperators = std::to_array<std::string_view>({"Concat",
                                                                      "DepthToSpace",
                                                                      "Expand",
                                                                      "Flatten",
                                                                      "Gather",
                                                                      "GatherElements",
                                                                      "GatherND",
                                                                      "Identity",
                                                                      "MaxPool",
                                                                      "Pad",
                                                                      "ReduceMax",
                                                                      "ReduceMin",
                                                                      "Reshape",
                                                                      "Resize",
                                                                      "Slice",
                                                                      "SpaceToDepth",
                                                                      "Squeeze",
                                                                      "Tile",
                                                                      "TopK",
                                                                      "Transpose",
                                                                      "Unsqueeze",
                                                                      "ocellus.EachSample",
                                                                      "ocellus.JoinSamples"});
  return node.op == "Split" || (output == 0 && std::ranges::count(kOperators, node.op) > 0);
}

/// The type, the scale and the zero point of each tensor that a graph says them of.
class Scales {
 public:
  explicit Scales(const Graph& graph) {
    for (const Constant& constant : graph.constants) constants_[constant.name] = &constant.tensor;
    // What is noted first holds: a file's own word, then the writer's, then a reader's.
    for (const auto* ports : {&graph.inputs, &graph.outputs}) {
      for (const TensorInfo& port : *ports) {
        if (!port.scale.empty()) known_.emplace(port.name, port);
      }
    }
    for (const Node& node : graph.nodes) note_declared(node);
    for (const Node& node : graph.nodes) {
      if (const auto position = result_scale_position(without_domain(node)))
        note(node.outputs[0], node, *position);
    }
    for (const Node& node : graph.nodes) {
      if (without_domain(node) == "DequantizeLinear") note(node.inputs[0], node, 1);
    }
    for (const Node& node : graph.nodes) pass_on(node);
  }

  const TensorInfo* find(const std::string& name) const {
    const auto found = known_.find(name);
    return found != known_.end() ? &found->second : nullptr;
  }

 private:
  static std::string_view without_domain(const Node& node) {
    return std::string_view(node.op).substr(node.op.rfind('.') + 1);
  }

  void note_declared(const Node& node) {
    if (node.op != "ocellus.Port" || !node.has("scale")) return;
    known_.emplace(node.inputs[0], TensorInfo{.type = from_onnx_type(node.integer("type")),
                                              .scale = node.reals("scale"),
                                              .zero_point = node.integers("zero_point")});
  }

  void note(const std::string& name, const Node& node, size_t position) {
    const auto constant_at = [&](size_t i) {
      const auto found =
          i < node.inputs.size() ? constants_.find(node.inputs[i]) : constants_.end();
      return found != constants_.end() ? found->second : nullptr;
    };
    const Tensor* scale = constant_at(position);
    const Tensor* zero_point = constant_at(position + 1);
    if (scale == nullptr || scale->shape().size() > 1 || node.integer("block_size", 0) != 0) return;
    const std::vector<double> scales = to_doubles(*scale);
    TensorInfo info{.type = DataType::U8,
                    .scale = {scales.begin(), scales.end()},
                    .zero_point = Shape(scales.size(), 0)};
    if (position + 1 < node.inputs.size() && !node.inputs[position + 1].empty()) {
      if (zero_point == nullptr || !is_integer(zero_point->type())) return;
      info.type = zero_point->type();
      info.zero_point = to_integers(*zero_point);
    }
    known_.emplace(name, std::move(info));
  }

  void pass_on(const Node& node) {
    const TensorInfo* first = node.inputs.empty() ? nullptr : find(node.inputs[0]);
    if (first == nullptr) return;
    // Scales for each channel belong to an axis, which the other operators may change.
    if (first->scale.size() > 1 && node.op != "Identity" && !node.op.ends_with("Samples")) return;
    const auto agrees = [&](const std::string& name) {
      const TensorInfo* other = find(name);
      return other != nullptr && other->scale == first->scale &&
             other->zero_point == first->zero_point;
    };
    if (node.op == "Concat" && !std::ranges::all_of(node.inputs, agrees)) return;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (keeps_scale(node, i)) known_.emplace(node.outputs[i], *first);
    }
  }

  std::map<std::string, const Tensor*> constants_;
  std::map<std::string, TensorInfo> known_;
};

}  // namespace

void join_output_samples(Graph& graph) {
  if (std::ranges::count(graph.nodes, "ocellus.EachSample", &Node::op) == 0) return;
  OpenDepths open = find_open_depths(graph);
  GraphEditor builder(std::move(graph), "");
  std::map<std::string, std::string> renamed;
  for (const TensorInfo& output : builder.graph.outputs) {
    if (!open[output.name].empty() && !renamed.contains(output.name))
      renamed[output.name] = builder.fresh_name(output.name + "/sample");
  }
  for (Node& node : builder.graph.nodes)
    node.rename(
        [&](const std::string& name) { return renamed.contains(name) ? renamed[name] : name; });
  for (auto [output, last] : renamed) {
    const std::set<int64_t>& depths = open[output];
    // Only a run tells which of them has several samples. The other joins do nothing.
    for (const int64_t depth : depths) {
      const std::string next =
          depth == *depths.rbegin() ? output : builder.fresh_name(output + "/sample");
      builder.add_node({"ocellus.JoinSamples", {last}, {next}, {{"depth", depth}}});
      last = next;
    }
  }
  graph = std::move(builder.graph);
}

void infer_output_scales(Graph& graph) {
  // An output with no shape has not been inferred, so its type says nothing.
  const auto may_lack_scale = [](const TensorInfo& output) {
    return output.scale.empty() && (is_integer(output.type) || !output.shape);
  };
  if (std::ranges::none_of(graph.outputs, may_lack_scale)) return;
  const Scales scales(graph);
  for (TensorInfo& output : graph.outputs) {
    const TensorInfo* found = may_lack_scale(output) ? scales.find(output.name) : nullptr;
    // A scale of 1 is how a graph rounds to plain integers, such as a mask's levels.
    if (found == nullptr || (found->scale == std::vector{1.0F} && found->zero_point == Shape{0}))
      continue;
    if (!is_integer(output.type)) output.type = found->type;
    output.scale = found->scale;
    output.zero_point = found->zero_point;
  }
}

}  // namespace ocellus
