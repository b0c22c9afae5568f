#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {

Translation::Translation(const File& file, const Operator& source, Graph& graph)
    : file_(file),
      source_(source),
      graph_(graph),
      inputs_(to_list(source.inputs())),
      outputs_(to_list(source.outputs())),
      label_(output_info().name) {}

Bytes Translation::custom_options() const {
  const auto* stored = source_.custom_options();
  return stored == nullptr ? Bytes() : std::as_bytes(std::span(stored->data(), stored->size()));
}

int64_t Translation::input_tensor(size_t position) const {
  require(has_input(position), "input {} is missing", position);
  return inputs_[position];
}

std::string Translation::fresh_name(std::string_view what) {
  return fmt::format("{}/{}{}", label_, what, names_++);
}

Node Translation::quantisation(const char* op, const std::string& x, int64_t tensor) {
  const TensorInfo info = file_.info(tensor);
  const Shape shape = {std::ssize(info.scale)};
  // Older converters give a bias the axis of its weights.
  const int64_t axis = to_list(file_.stored(tensor).shape()).size() > 1
                           ? file_.stored(tensor).quantization()->axis()
                           : 0;
  return {op,
          {x, constant(ocellus::Tensor(TensorView(info.scale.data(), shape))),
           constant(make_integer_tensor(info.type, shape, info.zero_point))},
          {fresh_name(op)},
          {{"axis", axis}},
          label_};
}

std::string Translation::stored_input(size_t position) const {
  return file_.info(input_tensor(position)).name;
}

std::string Translation::input(size_t position) {
  if (!has_input(position)) return "";
  const TensorInfo info = file_.info(inputs_[position]);
  if (info.scale.empty()) return info.name;
  return graph_.nodes.emplace_back(quantisation("DequantizeLinear", info.name, inputs_[position]))
      .outputs[0];
}

Names Translation::inputs() {
  Names names;
  for (size_t position = 0; position < inputs_.size(); ++position) names.push_back(input(position));
  return names;
}

Shape Translation::input_shape(size_t position, std::optional<size_t> rank) const {
  Shape shape = to_list(file_.stored(input_tensor(position)).shape());
  require(shape.size() == rank.value_or(shape.size()), "input {} has shape {}, but needs rank {}",
          position, to_string(shape), rank.value_or(0));
  return shape;
}

TensorInfo Translation::output_info(size_t position) const {
  require(position < outputs_.size(), "output {} is missing", position);
  return file_.info(outputs_[position]);
}

bool Translation::is_constant(size_t position) const {
  return file_.data(input_tensor(position)).has_value();
}

Shape Translation::constant_integers(size_t position) const {
  const auto data = file_.data(input_tensor(position));
  if (!data || data->size() == 0)
    fail(ErrorCode::Unsupported, "input {} must be a constant", position);
  return to_integers(*data);
}

Names Translation::add_many(size_t outputs, const std::string& op, const Names& operands,
                            const Attributes& attributes) {
  Node node{op, operands, {}, attributes, label_};
  while (node.outputs.size() < outputs) node.outputs.push_back(fresh_name(op));
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

std::string Translation::add(const std::string& op, const Names& operands,
                             const Attributes& attributes) {
  return add_many(1, op, operands, attributes)[0];
}

std::string Translation::constant(const ocellus::Tensor& tensor) {
  graph_.constants.push_back({fresh_name("constant"), tensor});
  return graph_.constants.back().name;
}

std::string Translation::integers(const Shape& values) {
  return constant(make_integer_tensor(DataType::I64, {std::ssize(values)}, values));
}

std::string Translation::number(double value, const std::string& like) {
  return add("CastLike", {constant(make_tensor(DataType::F32, {}, {value})), like});
}

std::string Translation::cast(const std::string& x, DataType type) {
  return add("Cast", {x}, {{"to", to_onnx_type(type)}});
}

std::string Translation::transpose(const std::string& x, const Shape& order) {
  return add("Transpose", {x}, {{"perm", order}});
}

std::string Translation::activate(const std::string& x, int code) {
  switch (code) {
    case 0: return x;
    case 1: return add("Relu", {x});
    case 2: return add("Clip", {x, number(-1, x), number(1, x)});
    case 3: return add("Clip", {x, number(0, x), number(6, x)});
    case 4: return add("Tanh", {x});
    default: fail(ErrorCode::Unsupported, "fused activation {} is not supported", code);
  }
}

void Translation::set_output(const std::string& value, size_t position) {
  const TensorInfo info = output_info(position);
  Node node = info.scale.empty() ? Node{"Identity", {value}}
                                 : quantisation("QuantizeLinear", value, outputs_[position]);
  node.outputs = {info.name};
  graph_.nodes.push_back(std::move(node));
}

void Translation::set_outputs(const Names& values) {
  for (size_t position = 0; position < values.size(); ++position)
    set_output(values[position], position);
}

}  // namespace ocellus::tflite
