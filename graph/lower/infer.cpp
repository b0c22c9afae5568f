// The outputs' types and shapes, from a lowering in which the open dimensions are run-time sizes.
#include <ocellus/error.h>

#include <algorithm>
#include <set>

#include "graph/lower/in_place.h"

namespace ocellus {
namespace {

/// A lowering decides by the present values of its sizes, so open dimensions need some: one for an
/// outermost axis, and one for the others.
struct PresentSizes {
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

std::vector<Shape> input_shapes(const Graph& graph, PresentSizes sizes) {
  const std::set<std::string> halved = chroma_planes(graph);
  std::vector<Shape> shapes;
  for (const TensorInfo& input : graph.inputs) {
    const int64_t inner = halved.contains(input.name) ? sizes.inner / 2 : sizes.inner;
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size.value_or(shape.empty() ? sizes.outermost : inner));
  }
  return shapes;
}

/// Whether all that is open, if anything, is the size of pictures.
bool takes_only_frames(const Graph& graph) {
  return std::ranges::all_of(graph.inputs, [](const TensorInfo& input) {
    return fixed_shape(input) ||
           (input.type == DataType::U8 && input.shape->size() == 4 && input.shape->back().size);
  });
}

/// As the first, but with every input, whichever region reads it.
Region with_all_inputs(const SplitModel& model) {
  Region region{&model.main};
  for (const Name name : model.main.parameters) region.inputs.push_back({name});
  return region;
}

/// The outputs' types and shapes if every count that is read back is 1. None if that does not tell.
std::vector<TensorInfo> outputs_for_counts_of_one(const SplitModel& model, const RegionKey& key) {
  RegionLowering lowering(model, key, nullptr,
                          {.unrolls = true, .checks_values = false, .follows_counts = false});
  for (size_t position = 0; position < model.main.statements.size(); ++position) {
    const Statement& statement = model.main.statements[position];
    if (!statement.bodies.empty()) return {};
    if (statement.kind == Statement::Kind::ReadBack) continue;
    if (!lowering.operands(statement.inputs)) return {};
    for (const Name name : statement.host_inputs()) {
      Value& value = lowering.value(name).value();
      if (lowering.is_known(value)) continue;
      const Shape shape = fixed(value.shape);
      value = lowering.own_node({}).constant(
          make_integer_tensor(value.type, shape, Shape(element_count(shape), 1)));
    }
    if (!lowering.lower_node(statement)) return {};
  }
  std::vector<TensorInfo> outputs;
  for (const Operand& output :
       lowering.operands(model.main.results).value_or(std::vector<Operand>()))
    outputs.push_back({"", output.value().type, to_dimensions(present(output.value().shape))});
  return outputs;
}

/// Past a break no shape can be inferred, but a type depends on no count.
void infer_types(Graph& graph, const SplitModel& model, const RegionKey& key) {
  const std::vector<TensorInfo> outputs = outputs_for_counts_of_one(model, key);
  for (size_t i = 0; i < outputs.size(); ++i) graph.outputs[i].type = outputs[i].type;
}

/// Unless the lowering `is_general`, its constants may hold for the present sizes alone, and so
/// only confirm what is declared.
void describe_output(TensorInfo& output, const TensorSlot& slot, bool has_fixed_inputs,
                     bool is_general) {
  output.type = slot.type;
  std::vector<Dimension> dimensions = output.shape.value_or(std::vector<Dimension>());
  if (dimensions.size() != slot.shape.size()) dimensions.assign(slot.shape.size(), {});
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    const Extent extent = exact(slot.shape[axis]);
    const bool is_declared = dimensions[axis].size == extent.present();
    dimensions[axis].size.reset();
    // Whether a tensor is empty is always decided by the present sizes.
    const bool is_sure =
        has_fixed_inputs || (is_general && element_count(present(exact(slot.shape))) > 0);
    if (axis == 0 && slot.count) {
      dimensions[axis].name = "count";
    } else if (extent.is_fixed() && (is_sure || is_declared)) {
      dimensions[axis] = {extent.present(), {}};
    }
  }
  output.shape = dimensions;
}

/// Whether sizes choose a branch or a count of iterations, and so perhaps a rank too.
bool has_sized_control(const SplitModel& model, const Body& body) {
  return std::ranges::any_of(body.statements, [&](const Statement& statement) {
    if (statement.bodies.empty()) return false;
    const std::optional<size_t> recipe = model.tensors[statement.inputs[0]].recipe;
    const auto has_own = [&](const Body& inner) { return has_sized_control(model, inner); };
    return (recipe ? !model.recipes[*recipe].reads.empty()
                   : !model.is_recomputed(statement.inputs[0])) ||
           std::ranges::any_of(statement.bodies, has_own);
  });
}

/// False if the model has further regions.
bool infer_shapes(Graph& graph, const SplitModel& model, const RegionKey& key) {
  Arguments arguments = arguments_of(model, key);
  // As extents that need not be independent, their samples are not narrowed by inequalities.
  for (Sizes::Argument& argument : arguments) argument.kind = Sizes::Argument::Kind::Extent;
  const bool is_open = std::ranges::any_of(arguments, &Sizes::Argument::is_open);
  const auto sizes = is_open ? std::make_shared<Sizes>(arguments) : nullptr;
  // The elements matter only where an error in them would be reported.
  RegionLowering lowering(
      model, key, sizes,
      {.unrolls = true, .checks_values = false, .computes_data = takes_only_frames(graph)});
  if (lower_statements(lowering, model.main, 0) < model.main.statements.size()) return false;
  const std::optional<std::vector<Operand>> outputs = lowering.operands(model.main.results);
  if (!outputs) return false;
  const bool branches = is_open && has_sized_control(model, model.main);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    TensorSlot slot = lowering.program().tensors[(*outputs)[i].value().id];
    TensorInfo& output = graph.outputs[i];
    output.type = slot.type = (*outputs)[i].value().type;
    if (!branches) describe_output(output, slot, !is_open, is_open && !sizes->pins_an_argument());
  }
  return true;
}

}  // namespace

std::vector<TensorInfo> example_outputs(const Graph& graph) {
  const SplitModel model = split_model(graph);
  const Region region = with_all_inputs(model);
  try {
    return outputs_for_counts_of_one(model, first_key(graph, region, input_shapes(graph, {1, 1})));
  } catch (const Error&) {
    // The model may not take such counts.
    return {};
  }
}

void infer_outputs(Graph& graph) {
  if (std::ranges::any_of(graph.inputs, [](const TensorInfo& input) { return !input.shape; }))
    return;
  const bool is_fixed = std::ranges::all_of(
      graph.inputs, [](const TensorInfo& input) { return fixed_shape(input).has_value(); });
  const SplitModel model = split_model(graph);
  const Region region = with_all_inputs(model);
  std::string refusal;
  for (const PresentSizes sizes : {PresentSizes{2, 352}, PresentSizes{1, 64}}) {
    const RegionKey key = first_key(graph, region, input_shapes(graph, sizes));
    bool has_lowered = false;
    try {
      if (infer_shapes(graph, model, key)) return;
      has_lowered = true;
      if (!std::ranges::all_of(graph.outputs,
                               [](const TensorInfo& y) { return y.shape.has_value(); }))
        infer_types(graph, model, key);
      return;
    } catch (const Error& error) {
      if (has_lowered) return;
      // The model may not take these sizes; but frames of both sizes do not fail alike by chance.
      if (is_fixed || (error.what() == refusal && takes_only_frames(graph))) throw;
      refusal = error.what();
    }
  }
}

}  // namespace ocellus
