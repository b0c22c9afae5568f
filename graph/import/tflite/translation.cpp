#include "graph/import/tflite/translation.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/import/tflite/translator.h"

namespace ocellus::tflite {
namespace {

/// LiteRT's kernels for wider integers take them as they are, whatever scale they declare.
bool stands_for_reals(const TensorInfo& info) {
  return !info.scale.empty() && size_of(info.type) <= 2;
}

}  // namespace

Translation::Translation(Translator& translator, Tensors& tensors, const Operator& source,
                         const std::string& label)
    : GraphEditor({}, label + "/"),
      translator_(translator),
      tensors_(tensors),
      source_(source),
      inputs_(to_list(source.inputs())),
      outputs_(to_list(source.outputs())) {
  node_name = label;
}

void Translation::check_all_is_used() const {
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (has_input(position) && !used_.contains(position))
      fail(ErrorCode::Unsupported, "input {} is not supported", position);
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (!written_.contains(position))
      fail(ErrorCode::Unsupported, "output {} is not supported", position);
  }
}

const void* Translation::empty_table() {
  // A list of no fields, and then the table, which says how far before it that list is.
  alignas(std::int32_t) static constexpr std::array<std::uint16_t, 4> kWords = {4, 4, 4, 0};
  return &kWords[2];
}

Bytes Translation::custom_options() const { return translator_.file().custom_options(source_); }

int64_t Translation::input_tensor(size_t position) const {
  require(has_input(position), "input {} is missing", position);
  return inputs_[position];
}

int64_t Translation::output_tensor(size_t position) const {
  require(position < outputs_.size(), "output {} is missing", position);
  return outputs_[position];
}

Shape Translation::input_shape(size_t position, std::optional<size_t> rank) const {
  Shape shape = to_list(tensors_.stored(input_tensor(position)).shape());
  require(shape.size() == rank.value_or(shape.size()), "input {} has shape {}, but needs rank {}",
          position, to_string(shape), rank.value_or(0));
  return shape;
}

std::string Translation::stored_input(size_t position) {
  if (!has_input(position)) return "";
  used_.insert(position);
  return translator_.value_of(tensors_, inputs_[position]);
}

std::string Translation::input(size_t position) {
  return has_input(position) ? dequantise(stored_input(position), inputs_[position]) : "";
}

std::string Translation::input_at_output_scale(size_t position) {
  return dequantise(stored_input(position), output_tensor(0));
}

std::string Translation::weights(size_t position, size_t operand) {
  return is_float(input_info(operand).type) ? symmetric_weights(position) : input(position);
}

std::string Translation::symmetric_weights(size_t position) {
  if (!has_input(position)) return "";
  TensorInfo info = input_info(position);
  if (!stands_for_reals(info)) return stored_input(position);
  std::string stored = stored_input(position);
  if (info.type == DataType::U8) {
    info.type = DataType::I8;
    stored = cast(stored, info.type);
  }
  std::ranges::fill(info.zero_point, 0);
  return dequantise(stored, info, scaled_axis(inputs_[position]));
}

std::string Translation::bias(size_t position, size_t operand, size_t weights) {
  if (!has_input(position)) return "";
  std::string row = stored_input(position);
  if (input_shape(position).size() != 1) row = reshape(row, {-1});
  TensorInfo info = input_info(position);
  const std::vector<float> outer = input_info(operand).scale;
  info.scale = input_info(weights).scale;
  if (is_float(info.type) || outer.empty() || info.scale.empty()) return row;
  for (float& scale : info.scale) scale *= outer[0];
  info.zero_point.assign(info.scale.size(), 0);
  return dequantise(row, info, 0);
}

Names Translation::inputs() {
  Names names;
  for (size_t position = 0; position < inputs_.size(); ++position) names.push_back(input(position));
  return names;
}

Names Translation::stored_inputs() {
  Names names;
  while (names.size() < inputs_.size()) names.push_back(stored_input(names.size()));
  return names;
}

std::optional<Shape> Translation::constant_integers(size_t position) {
  const auto data = tensors_.data(input_tensor(position));
  if (!data) return std::nullopt;
  used_.insert(position);
  return to_integers(*data);
}

Names Translation::add_with_axes(size_t outputs, const std::string& op, Names operands,
                                 size_t position, Attributes attributes) {
  const std::optional<Shape> axes = constant_integers(position);
  if (axes && op == "Transpose") {
    attributes["perm"] = *axes;
  } else if (axes && axes->size() == 1) {
    attributes["axis"] = axes->front();
  } else {
    operands.push_back(stored_input(position));
    attributes["op"] = op;
    return add_many(outputs, "ocellus.WithAxes", operands, attributes);
  }
  return add_many(outputs, op, operands, attributes);
}

std::string Translation::number(double value, const std::string& like) {
  return add("CastLike", {scalar(value), like});
}

std::string Translation::clip(const std::string& x, double low, double high) {
  return add("Clip", {x, number(low, x), number(high, x)});
}

std::string Translation::activate(const std::string& x, int code) {
  switch (code) {
    case kNone: return x;
    case kRelu: return add("Relu", {x});
    case kReluOne: return clip(x, -1, 1);
    case kReluSix: return clip(x, 0, 6);
    case kTanh:
      fail(ErrorCode::Unsupported,
           "a fused TANH is not supported: the format asks for it, but LiteRT leaves it out");
    default: fail(ErrorCode::Unsupported, "fused activation {} is not supported", code);
  }
}

int64_t Translation::scaled_axis(int64_t tensor) const {
  // Older converters give a bias the axis of its weights.
  const Tensor& stored = tensors_.stored(tensor);
  return to_list(stored.shape()).size() == 1 ? 0 : stored.quantization()->axis();
}

std::string Translation::convert(const char* op, const std::string& x, const TensorInfo& info,
                                 int64_t axis) {
  const Shape shape = {std::ssize(info.scale)};
  return add(op,
             {x, constant(ocellus::Tensor(TensorView(info.scale.data(), shape))),
              constant(make_integer_tensor(info.type, shape, info.zero_point))},
             {{"axis", axis}});
}

std::string Translation::dequantise(const std::string& x, const TensorInfo& info, int64_t axis) {
  return convert("DequantizeLinear", x, info, axis);
}

std::string Translation::dequantise(const std::string& x, int64_t tensor) {
  const TensorInfo info = tensors_.info(tensor);
  return stands_for_reals(info) ? dequantise(x, info, scaled_axis(tensor)) : x;
}

std::string Translation::quantise(const std::string& x, int64_t tensor) {
  const TensorInfo info = tensors_.info(tensor);
  return stands_for_reals(info) ? convert("QuantizeLinear", x, info, scaled_axis(tensor)) : x;
}

void Translation::set_output(const std::string& value, size_t position) {
  const std::string stored = quantise(value, output_tensor(position));
  if (stored == value) return set_stored_output(value, position);
  graph.nodes.back().outputs = {output_info(position).name};
  written_.insert(position);
}

void Translation::set_stored_output(const std::string& value, size_t position) {
  add_node({"Identity", {value}, {output_info(position).name}});
  written_.insert(position);
}

void Translation::set_outputs(const Names& values) {
  for (size_t position = 0; position < values.size(); ++position)
    set_output(values[position], position);
}

void Translation::set_stored_outputs(const Names& values) {
  for (size_t position = 0; position < values.size(); ++position)
    set_stored_output(values[position], position);
}

void Translation::bind_output(const std::string& value, size_t position) {
  tensors_.bind(output_tensor(position), value);
  written_.insert(position);
}

}  // namespace ocellus::tflite
