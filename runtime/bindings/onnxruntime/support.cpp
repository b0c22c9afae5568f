#include "runtime/bindings/onnxruntime/support.h"

#include <ocellus/session.h>

#include <algorithm>

#include "graph/lower/lower.h"
#include "graph/lower/validate.h"
#include "runtime/bindings/onnxruntime/read_graph.h"
#include "runtime/model_access.h"

namespace ocellus::provider {
namespace {

/// An operator refuses some of its forms only when it is lowered.
void lower_on_trial(const Graph& graph) {
  constexpr int64_t kStandIn = 24;
  std::vector<Shape> shapes;
  bool is_fixed = true;
  for (const TensorInfo& input : graph.inputs) {
    is_fixed = is_fixed && fixed_shape(input);
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size.value_or(shape.empty() ? 1 : kStandIn));
  }
  try {
    lower(graph, shapes);
  } catch (const Error& error) {
    // Otherwise the stand-ins may be at fault.
    if (is_fixed || error.code() == ErrorCode::Unsupported) throw;
  }
}

bool has_doubles(const Graph& graph) {
  return std::ranges::count(graph.inputs, DataType::F64, &TensorInfo::type) > 0 ||
         std::ranges::count(graph.outputs, DataType::F64, &TensorInfo::type) > 0;
}

}  // namespace

std::optional<std::string> Support::refusal_of(Ort::ConstNode node) {
  if (!host_.fuses_implicit_inputs() && !node.GetImplicitInputs().empty())
    return "its bodies read from around them, which needs ONNX Runtime 1.27";
  try {
    Graph graph = read_nodes({node});
    for (const Ort::ConstValueInfo& value : node.GetOutputs()) {
      if (value != nullptr) graph.outputs.push_back(read_info(value));
    }
    validate(graph);
    lower_on_trial(graph);
    if (has_doubles(graph)) check_doubles();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  } catch (const Ort::Exception& error) {
    return error.what();
  }
}

void Support::check_doubles() {
  if (has_doubles_) return;
  const Graph graph{.inputs = {{"x", DataType::F64, to_dimensions({1})}},
                    .outputs = {{"y"}},
                    .nodes = {{"Neg", {"x"}, {"y"}}}};
  Session(ModelAccess::make(graph), options_).prepare();
  has_doubles_ = true;
}

}  // namespace ocellus::provider
