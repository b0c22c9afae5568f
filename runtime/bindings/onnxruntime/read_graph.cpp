#include "runtime/bindings/onnxruntime/read_graph.h"

#include <set>

#include "graph/import/nibbles.h"
#include "graph/import/onnx_node.h"
#include "runtime/bindings/onnxruntime/context_node.h"

namespace ocellus::provider {
namespace {

Ort::ConstTensorTypeAndShapeInfo tensor_type_of(Ort::ConstValueInfo value) {
  const OrtTypeInfo* stored = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetValueInfoTypeInfo(value, &stored));
  const Ort::ConstTypeInfo type(stored);
  if (stored == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR)
    fail(ErrorCode::Unsupported, "'{}' is not known to be a tensor", value.GetName());
  return type.GetTensorTypeAndShapeInfo();
}

bool has_nibbles(ONNXTensorElementDataType type) {
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4;
}

template <class Value>
Value read_single(Ort::ConstOpAttr attribute) {
  Value value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <class Value>
std::vector<Value> read_list(Ort::ConstOpAttr attribute) {
  std::vector<Value> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Attribute read_attribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return read_single<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return read_single<float>(attribute);
    case ORT_OP_ATTR_STRING: return read_single<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return read_list<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: return read_list<float>(attribute);
    case ORT_OP_ATTR_STRINGS: return read_list<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value(nullptr);
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
      return copy_of(view_of(value.GetConst()));
    }
    default:
      fail(ErrorCode::Unsupported, "attribute '{}' has a type that is not supported",
           attribute.GetName());
  }
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  for (const Ort::ConstValueInfo& value : values)
    names.push_back(value != nullptr ? value.GetName() : "");
  while (!names.empty() && names.back().empty()) names.pop_back();
  return names;
}

Graph read_body(Ort::ConstGraph body);

Node read_node(Ort::ConstNode source) {
  const std::string domain = source.GetDomain();
  Node node{
      .op = (domain.empty() || domain == "ai.onnx" ? "" : domain + ".") + source.GetOperatorType(),
      .inputs = names_of(source.GetInputs()),
      .outputs = names_of(source.GetOutputs()),
      .name = source.GetName(),
      .opset = source.GetSinceVersion()};
  for (const Ort::ConstValueInfo& value : source.GetInputs()) {
    if (value == nullptr) continue;
    if (value.IsConstantInitializer() && has_nibbles(tensor_type_of(value).GetElementType())) {
      adapt_to_nibbles(node, value.GetName());
    } else {
      read_info(value);
    }
  }
  for (const Ort::ConstValueInfo& value : source.GetOutputs()) {
    if (value != nullptr) read_info(value);
  }
  for (const Ort::ConstOpAttr& attribute : source.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
      node.attributes.emplace(attribute.GetName(), read_attribute(attribute));
  }
  for (const auto& [name, body] : source.GetSubgraphs())
    node.attributes.emplace(name, std::make_shared<const Graph>(read_body(body)));
  adapt_onnx_node(node);
  return node;
}

Graph read_body(Ort::ConstGraph body) {
  Graph graph;
  std::set<std::string> constants;
  for (const Ort::ConstValueInfo& value : body.GetInitializers()) {
    constants.insert(value.GetName());
    graph.constants.push_back({value.GetName(), copy_of(borrow_initialiser(value))});
  }
  for (const Ort::ConstValueInfo& value : body.GetInputs()) {
    if (!constants.contains(value.GetName())) graph.inputs.push_back(read_info(value));
  }
  for (const Ort::ConstValueInfo& value : body.GetOutputs())
    graph.outputs.push_back(read_info(value));
  for (const Ort::ConstNode& node : body.GetNodes()) graph.nodes.push_back(read_node(node));
  return graph;
}

}  // namespace

std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = node.GetInputs();
  std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(values));
  std::erase_if(values, [](Ort::ConstValueInfo value) { return value == nullptr; });
  return values;
}

TensorInfo read_info(Ort::ConstValueInfo value) {
  const Ort::ConstTensorTypeAndShapeInfo type = tensor_type_of(value);
  TensorInfo info{.name = value.GetName(), .type = from_onnx_type(type.GetElementType())};
  const Shape extents = type.GetShape();
  if (extents.empty()) return info;
  const std::vector<const char*> names = type.GetSymbolicDimensions();
  info.shape.emplace();
  for (size_t axis = 0; axis < extents.size(); ++axis)
    info.shape->push_back(extents[axis] >= 0 ? Dimension{extents[axis]}
                                             : Dimension{{}, names[axis]});
  return info;
}

TensorView view_of(Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const DataType own = from_onnx_type(type.GetElementType());
  return {own, value.GetTensorRawData(), type.GetShape()};
}

Tensor copy_of(const TensorView& view) { return Tensor(view); }

Tensor borrow_initialiser(Ort::ConstValueInfo value) {
  Ort::ConstValue stored(nullptr);
  Ort::ThrowOnError(value.GetInitializer(stored));
  if (stored == nullptr || !stored.IsTensor())
    fail(ErrorCode::Unsupported, "constant '{}' is no dense tensor", value.GetName());
  const Ort::TensorTypeAndShapeInfo type = stored.GetTensorTypeAndShapeInfo();
  if (has_nibbles(type.GetElementType())) {
    const std::span pairs(static_cast<const std::byte*>(stored.GetTensorRawData()),
                          (type.GetElementCount() + 1) / 2);
    return widen_nibbles(
        pairs,
        type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 ? DataType::I8 : DataType::U8,
        type.GetShape());
  }
  const TensorView view = view_of(stored);
  return {view.type(), {view.data(), [](const void*) {}}, view.shape()};
}

Graph read_nodes(const std::vector<Ort::ConstNode>& nodes) {
  Graph graph;
  std::set<std::string> defined;
  for (const Ort::ConstNode& node : nodes) {
    if (is_context_node(node)) {
      unpack_context_node(node, graph);
    } else {
      graph.nodes.push_back(read_node(node));
    }
    for (std::string& name : names_of(node.GetOutputs())) defined.insert(std::move(name));
  }
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
      if (!defined.insert(value.GetName()).second) continue;
      if (value.IsConstantInitializer()) {
        graph.constants.push_back({value.GetName(), borrow_initialiser(value)});
      } else {
        graph.inputs.push_back(read_info(value));
      }
    }
  }
  return graph;
}

}  // namespace ocellus::provider
