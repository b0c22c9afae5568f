#include "runtime/bindings/onnxruntime/support.h"

#include <ocellus/session.h>

#include <algorithm>

#include "graph/lower/lower.h"
#include "graph/lower/validate.h"
#include "runtime/bindings/onnxruntime/context_node.h"
#include "runtime/bindings/onnxruntime/read_graph.h"
#include "runtime/model_access.h"

namespace ocellus::provider {
namespace {

/// Whether one of the nodes passes the test, in the graph or in a body within it.
bool has_node(const Graph& graph, const std::function<bool(const Node&, const Graph&)>& test) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return test(node, graph) || std::ranges::any_of(node.attributes, [&](const auto& entry) {
             const auto* body = std::get_if<std::shared_ptr<const Graph>>(&entry.second);
             return body != nullptr && has_node(**body, test);
           });
  });
}

bool draws_numbers(const Node& node, const Graph& graph) {
  if (node.op != "Dropout")
    return node.op.starts_with("Random") || node.op == "Bernoulli" || node.op == "Multinomial";
  if (node.inputs.size() < 3) return false;
  const auto training = std::ranges::find(graph.constants, node.inputs[2], &Constant::name);
  return training == graph.constants.end() || to_doubles(training->tensor) != std::vector{0.0};
}

bool has_fixed_inputs(const Graph& graph) {
  return std::ranges::all_of(
      graph.inputs, [](const TensorInfo& input) { return fixed_shape(input).has_value(); });
}

std::vector<Shape> stand_in_shapes(const Graph& graph, int64_t length) {
  std::vector<Shape> shapes;
  for (const TensorInfo& input : graph.inputs) {
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size.value_or(shape.empty() ? 1 : length));
  }
  return shapes;
}

bool has_doubles(const Graph& graph) {
  return std::ranges::count(graph.inputs, DataType::F64, &TensorInfo::type) > 0 ||
         std::ranges::count(graph.outputs, DataType::F64, &TensorInfo::type) > 0;
}

/// With the last node's outputs.
Graph read_trial(const std::vector<Ort::ConstNode>& nodes) {
  Graph graph = read_nodes(nodes);
  for (const Ort::ConstValueInfo& value : nodes.back().GetOutputs()) {
    if (value != nullptr) graph.outputs.push_back(read_info(value));
  }
  validate(graph);
  return graph;
}

Model negation(DataType type) {
  return ModelAccess::make({.inputs = {{"x", type, to_dimensions({1})}},
                            .outputs = {{"y"}},
                            .nodes = {{"Neg", {"x"}, {"y"}}}});
}

template <class Action>
std::optional<std::string> failure_of(const Action& action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  } catch (const Ort::Exception& error) {
    return error.what();
  }
}

}  // namespace

std::optional<std::string> Support::refusal_of(Ort::ConstNode node) {
  if (is_context_node(node)) return std::nullopt;
  if (!host_.fuses_implicit_inputs() && !node.GetImplicitInputs().empty())
    return "its bodies read from around them, which needs ONNX Runtime 1.27";
  return failure_of([&] {
    const Graph graph = read_trial({node});
    if (has_node(graph, draws_numbers))
      fail(ErrorCode::Unsupported, "it draws random numbers, and the seed is ONNX Runtime's");
    lower_on_trial(graph);
    if (has_doubles(graph)) check_doubles();
  });
}

std::optional<Refusal> Support::refusal_within(const std::vector<const OrtNode*>& part) {
  const std::vector<Ort::ConstNode> nodes(part.begin(), part.end());
  if (std::ranges::any_of(nodes, is_context_node)) return std::nullopt;
  const auto has_open_input = [](Ort::ConstNode node) {
    return std::ranges::any_of(values_read_by(node), [](Ort::ConstValueInfo value) {
      if (value.IsConstantInitializer()) return false;
      return !fixed_shape(read_info(value));
    });
  };
  if (!std::ranges::any_of(nodes, has_open_input) || !has_fixed_inputs(read_nodes(nodes)))
    return std::nullopt;
  const auto failure_up_to = [&](std::ptrdiff_t last) {
    return failure_of(
        [&] { lower_on_trial(read_trial({nodes.begin(), nodes.begin() + last + 1})); });
  };
  std::ptrdiff_t failing = std::ssize(nodes) - 1;
  std::optional<std::string> cause = failure_up_to(failing);
  if (!cause) return std::nullopt;
  for (std::ptrdiff_t first = 0; first < failing;) {
    const std::ptrdiff_t middle = (first + failing) / 2;
    if (const std::optional<std::string> own = failure_up_to(middle)) {
      failing = middle;
      cause = own;
    } else {
      first = middle + 1;
    }
  }
  return Refusal{part[failing], *cause};
}

/// An operator refuses some of its forms only when it is lowered.
void Support::lower_on_trial(const Graph& graph) {
  constexpr int64_t kStandInLength = 24;
  try {
    check_sizes(lower(graph, stand_in_shapes(graph, kStandInLength)).program);
  } catch (const Error& error) {
    // Otherwise the stand-ins may be at fault.
    if (has_fixed_inputs(graph) || error.code() == ErrorCode::Unsupported) throw;
  }
}

/// A product's weights are an expression here, and become a tensor only when it is compiled.
void Support::check_sizes(const Program& program) {
  int64_t bytes = 0;
  for (const TensorSlot& tensor : program.tensors) {
    if (tensor.role != Role::Intermediate)
      bytes = std::max<int64_t>(bytes, tensor.bytes().present());
  }
  for (const Primitive& primitive : program.primitives) {
    const Contraction* product = primitive.contraction();
    if (product == nullptr || !program.is_constant(product->weight)) continue;
    const int64_t weights =
        element_count(Extents{product->groups, product->channels, product->depth, product->taps()})
            .present();
    // Quantised weights stay as narrow as they are stored, which the tensors above cover.
    const bool is_computed = std::ranges::none_of(program.tensors, [&](const TensorSlot& x) {
      return 2 * element_count(x.shape) >= weights;
    });
    if (is_computed) bytes = std::max(bytes, weights * int64_t{sizeof(float)});
  }
  // OpenCL promises buffers of 128 MiB, and of a quarter of the device's memory.
  if (bytes <= int64_t{128} << 20) return;
  if (!device_bytes_)
    device_bytes_ = Session(negation(DataType::F32), options_).device().memory_bytes;
  if (*device_bytes_ > 0 && bytes > *device_bytes_ / 4) {
    fail(ErrorCode::Unsupported, "it needs a buffer of {} bytes, and the device has {} in all",
         bytes, *device_bytes_);
  }
}

void Support::check_doubles() {
  if (has_doubles_) return;
  Session session(negation(DataType::F64), options_);
  // Only a GPU may lack them, and learning that takes a compile.
  if (session.device().kind != DeviceKind::Cpu) session.prepare();
  has_doubles_ = true;
}

}  // namespace ocellus::provider
