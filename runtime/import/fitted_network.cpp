#include "runtime/import/fitted_network.h"

#include <algorithm>

#include "graph/lower/lower.h"
#include "graph/ops/operator.h"
#include "runtime/import/preprocessing.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

bool is_alike_for_each_sample(const Node& node) {
  const auto found = operators().find(node.op);
  const auto is_graph = [](const auto& attribute) {
    return std::holds_alternative<std::shared_ptr<const Graph>>(attribute.second);
  };
  return found != operators().end() && found->second.counting.results == 0 &&
         !node.op.ends_with("State") && std::ranges::none_of(node.attributes, is_graph);
}

/// With a first axis of `rows`, or an open one if that is empty. The others are fixed.
bool has_rows(const TensorInfo& output, std::optional<int64_t> rows) {
  return output.name != "frames" && output.shape && !output.shape->empty() &&
         output.shape->front().size == rows &&
         std::all_of(output.shape->begin() + 1, output.shape->end(),
                     [](const Dimension& axis) { return axis.size.has_value(); });
}

bool all_have_rows(const Model& model, std::optional<int64_t> rows) {
  return std::ranges::all_of(model.outputs(),
                             [&](const TensorInfo& output) { return has_rows(output, rows); });
}

}  // namespace

std::optional<FittedNetwork> split_at_fitting(const Model& model, const FrameInput& frame) {
  const Graph& whole = ModelAccess::graph(model);
  const Node* fitting = find_fitting(whole, frame);
  if (fitting == nullptr || fitting->text("sampling", "tensorflow") != "half_pixel" ||
      fitting->text("method", "bilinear") == "nearest" ||
      (!frame.is_batch && !all_have_rows(model, 1)))
    return std::nullopt;
  const Node& fit_box = *producers_in(whole).at(fitting->inputs[1]);
  if (fit_box.inputs[0] != fitting->inputs[0]) return std::nullopt;

  GraphEditor builder(whole, frame.name + "/fitted/");
  Graph& graph = builder.graph;
  const auto is_plane = [&](const std::string& name) {
    return std::ranges::count(frame.planes, name) > 0;
  };
  graph.nodes.erase(graph.nodes.begin() + (fitting - whole.nodes.data()));
  remove_unused(graph);
  for (const Node& node : graph.nodes) {
    if (!is_alike_for_each_sample(node) || std::ranges::any_of(node.needed_names(), is_plane))
      return std::nullopt;
  }
  std::string input = fitting->outputs[0];
  if (!frame.is_batch) {
    join_samples(builder);
    input = builder.fresh_name("pictures");
    builder.add_node({"ocellus.EachSample", {input}, fitting->outputs, {{"depth", 0}}});
  }
  const Shape size = fitting->integers("size");
  std::erase_if(graph.inputs, [&](const TensorInfo& own) { return is_plane(own.name); });
  graph.inputs.push_back({input, DataType::F32,
                          std::vector<Dimension>{{{}, "batch"}, {size.at(0)}, {size.at(1)}, {3}}});
  try {
    const Model network = ModelAccess::make(std::move(graph));
    if (!all_have_rows(network, std::nullopt)) return std::nullopt;
    const bool is_bgr =
        frame.converter && whole.nodes[*frame.converter].text("order", "rgb") == "bgr";
    return FittedNetwork{network, input, fit_box, *fitting,
                         is_bgr ? ChannelOrder::Bgr : ChannelOrder::Rgb};
  } catch (const Error&) {
    // One of its nodes cannot take a batch.
    return std::nullopt;
  }
}

std::array<double, 4> view_of_frame(const Node& fit_box, FrameSize frame) {
  Node fit = fit_box;
  fit.outputs.resize(1);
  // A frame without channels has a size, and takes no memory.
  const Tensor empty = allocate(DataType::U8, {1, frame.height, frame.width, 0}).tensor;
  const std::vector<double> view = to_doubles(evaluate_constant_graph(
      {.outputs = {{fit.outputs[0]}}, .constants = {{fit.inputs[0], empty}}, .nodes = {fit}})[0]);
  return {view[0], view[1], view[2], view[3]};
}

}  // namespace ocellus
