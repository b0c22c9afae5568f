#include <ocellus/error.h>

#include <algorithm>

#include "graph/lower/lower.h"

namespace ocellus {
namespace {

/// Stand-ins for run-time dimensions: one for an outermost axis, and one for the others.
struct Trial {
  int64_t outermost;
  int64_t inner;
};

std::vector<Shape> trial_shapes(const Graph& graph, Trial trial) {
  std::vector<Shape> shapes;
  for (const TensorInfo& input : graph.inputs) {
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(dimension.size.value_or(shape.empty() ? trial.outermost : trial.inner));
    }
  }
  return shapes;
}

/// An extent that is the same in every trial is taken as fixed.
void describe_output(TensorInfo& output, const std::vector<TensorSlot>& trials, bool conclusive) {
  const Shape first = fixed(trials[0].shape);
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
  for (const Trial trial : {Trial{1, 64}, Trial{2, 352}}) {
    try {
      const Lowered lowered = lower_unrolled(graph, trial_shapes(graph, trial));
      if (!lowered.boundary.complete) return;
      for (size_t i = 0; i < seen.size(); ++i) {
        seen[i].push_back(lowered.program.tensors[lowered.program.outputs[i]]);
      }
    } catch (const Error&) {
      if (fixed) throw;  // Otherwise the stand-ins may be at fault, not the model.
    }
    if (fixed) break;
  }
  for (size_t i = 0; i < seen.size(); ++i) {
    if (!seen[i].empty()) describe_output(graph.outputs[i], seen[i], fixed || seen[i].size() > 1);
  }
}

}  // namespace ocellus
