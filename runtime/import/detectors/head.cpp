#include "runtime/import/detectors/head.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/text.h"

namespace ocellus {

Network::Network(Graph source)
    : graph(std::move(source)),
      metadata(graph),
      image(as_image(graph.inputs[0]).value_or(ImageInput())),
      size{image.height.value_or(1), image.width.value_or(1)} {}

bool Network::has_operator(std::string_view op) const {
  return std::ranges::count(graph.nodes, op, &Node::op) > 0;
}

Shape Network::output_shape(size_t position) const {
  return position < graph.outputs.size() ? fixed_shape(graph.outputs[position]).value_or(Shape())
                                         : Shape();
}

std::string Network::output(size_t position) {
  const TensorInfo info = graph.outputs[position];
  if (info.scale.size() != 1 || info.zero_point.size() != 1)
    return add("Cast", {info.name}, {{"to", to_onnx_type(DataType::F32)}});
  return add("DequantizeLinear",
             {info.name, constant(make_tensor(DataType::F32, {}, {info.scale[0]})),
              constant(make_integer_tensor(info.type, {}, info.zero_point))});
}

void Network::refuse(std::string_view family, const std::string& expected) const {
  std::vector<std::string> outputs;
  outputs.reserve(graph.outputs.size());
  for (const TensorInfo& each : graph.outputs)
    outputs.push_back(fmt::format("'{}' {}", each.name, to_string(each)));
  fail(ErrorCode::InvalidInput,
       "it is no detector of the family '{}': for an image of {}x{} it gives {}, where {} is "
       "expected",
       family, size[1], size[0], join(outputs), expected);
}

std::string Network::add(const std::string& op, std::vector<std::string> inputs,
                         Attributes attributes) {
  std::string name = fmt::format("detection/{}_{}", op, graph.nodes.size());
  graph.nodes.push_back({op, std::move(inputs), {name}, std::move(attributes)});
  return name;
}

std::string Network::constant(const Tensor& tensor) {
  graph.constants.push_back({fmt::format("detection/constant_{}", graph.constants.size()), tensor});
  return graph.constants.back().name;
}

std::string Network::integers(const Shape& values) {
  return constant(make_integer_tensor(DataType::I64, {std::ssize(values)}, values));
}

std::string Network::fields(const std::string& rows, int64_t first, int64_t count) {
  return add("Slice", {rows, integers({first}), integers({first + count}), integers({2})});
}

void Network::take_best(const std::string& chances, Head& head) {
  head.scores = add("ReduceMax", {chances, integers({2})});
  head.classes =
      add("Cast", {add("ArgMax", {chances}, {{"axis", 2}})}, {{"to", to_onnx_type(DataType::I32)}});
}

}  // namespace ocellus
