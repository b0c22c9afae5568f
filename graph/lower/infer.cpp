#include <ocellus/error.h>

#include <algorithm>
#include <set>

#include "graph/lower/lower.h"

namespace ocellus {
namespace {

/// Stand-ins for run-time dimensions: one for an outermost axis, and one for the others.
struct Trial {
  int64_t outermost;
  int64_t inner;
};

/// The tensors that hold a frame's chroma, at half its size.
std::set<std::string> chroma_planes(const Graph& graph) {
  std::set<std::string> planes;
  for (size_t position = graph.nodes.size(); position-- > 0;) {
    const Node& node = graph.nodes[position];
    if (node.op == "YuvToRgb") planes.insert(node.inputs.begin() + 1, node.inputs.end());
    const bool passes_on = node.op == "ocellus.EachSample" || node.op == "Identity";
    if (passes_on && planes.contains(node.outputs[0])) planes.insert(node.inputs[0]);
  }
  return planes;
}

std::vector<Shape> trial_shapes(const Graph& graph, Trial trial) {
  const std::set<std::string> halved = chroma_planes(graph);
  std::vector<Shape> shapes;
  for (const TensorInfo& input : graph.inputs) {
    const int64_t inner = halved.contains(input.name) ? trial.inner / 2 : trial.inner;
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(dimension.size.value_or(shape.empty() ? trial.outermost : inner));
    }
  }
  return shapes;
}

/// Whether all that is open is the size of pictures.
bool takes_only_frames(const Graph& graph) {
  return std::ranges::all_of(graph.inputs, [](const TensorInfo& input) {
    return fixed_shape(input) ||
           (input.type == DataType::U8 && input.shape->size() == 4 && input.shape->back().size);
  });
}

/// Where data cuts the model no shape can be inferred, but a type does not depend on the data. So
/// each cut is passed with ones.
void infer_types(Graph& graph, const std::vector<Shape>& shapes) {
  constexpr size_t kMostCuts = 16;
  for (SegmentKey key{shapes}; key.cuts.size() <= kMostCuts;) {
    const auto [program, boundary] = lower_for_these_sizes(graph, key);
    if (boundary.loop != LoopPoint::None) return;
    if (boundary.complete) {
      for (size_t i = 0; i < graph.outputs.size(); ++i)
        graph.outputs[i].type = program.tensors[program.outputs[i]].type;
      return;
    }
    const TensorSlot& revealed = program.tensors[program.outputs[0]];
    const Shape shape = pin(revealed.shape);
    key.cuts.push_back(boundary.cut);
    key.revealed.push_back(
        make_integer_tensor(revealed.type, shape, Shape(element_count(shape), 1)));
  }
}

/// An extent that is the same in every trial is taken as fixed.
void describe_output(TensorInfo& output, const std::vector<TensorSlot>& trials, bool conclusive) {
  const Shape first = pin(trials[0].shape);
  output.type = trials[0].type;
  const auto same_rank = [&](const TensorSlot& slot) { return slot.shape.size() == first.size(); };
  if (!std::ranges::all_of(trials, same_rank)) return output.shape.reset();
  std::vector<Dimension> dimensions = output.shape.value_or(std::vector<Dimension>());
  if (dimensions.size() != first.size()) dimensions.assign(first.size(), {});
  for (size_t axis = 0; axis < first.size(); ++axis) {
    const auto agrees = [&](const TensorSlot& slot) { return slot.shape[axis] == first[axis]; };
    const bool declared = dimensions[axis].size == first[axis];
    dimensions[axis].size.reset();
    if (axis == 0 && trials[0].count) {
      dimensions[axis].name = "count";
    } else if ((conclusive || declared) && std::ranges::all_of(trials, agrees)) {
      dimensions[axis] = {first[axis], {}};
    }
  }
  output.shape = dimensions;
}

}  // namespace

void infer_outputs(Graph& graph) {
  if (std::ranges::any_of(graph.inputs, [](const TensorInfo& input) { return !input.shape; }))
    return;
  const bool fixed = std::ranges::all_of(
      graph.inputs, [](const TensorInfo& input) { return fixed_shape(input).has_value(); });
  std::vector<std::vector<TensorSlot>> seen(graph.outputs.size());
  std::string refusal;
  for (const Trial trial : {Trial{1, 64}, Trial{2, 352}}) {
    bool is_cut = false;
    try {
      const Lowered lowered = lower_unrolled(graph, trial_shapes(graph, trial));
      is_cut = !lowered.boundary.complete;
      const auto is_undeclared = [](const TensorInfo& output) { return !output.shape; };
      if (is_cut && std::ranges::any_of(graph.outputs, is_undeclared))
        infer_types(graph, trial_shapes(graph, trial));
      if (is_cut) return;
      for (size_t i = 0; i < seen.size(); ++i) {
        seen[i].push_back(lowered.program.tensors[lowered.program.outputs[i]]);
      }
    } catch (const Error& error) {
      if (is_cut) return;
      // The stand-ins may be at fault, and not the model; but not if frames of both sizes fare
      // alike.
      if (fixed || (error.what() == refusal && takes_only_frames(graph))) throw;
      refusal = error.what();
    }
    if (fixed) break;
  }
  for (size_t i = 0; i < seen.size(); ++i) {
    if (!seen[i].empty()) describe_output(graph.outputs[i], seen[i], fixed || seen[i].size() > 1);
  }
}

}  // namespace ocellus
