#include "runtime/import/detectors/head.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/lower/lower.h"

namespace ocellus {
namespace {

std::string name_in_file(const TensorInfo& output) {
  std::string name = output.name;
  if (name.ends_with(kNetworkSuffix)) name.resize(name.size() - kNetworkSuffix.size());
  return name;
}

std::vector<Shape> shapes_of_outputs(const Graph& graph) {
  const auto is_fixed = [](const TensorInfo& output) { return fixed_shape(output).has_value(); };
  const std::vector<TensorInfo> examples =
      std::ranges::all_of(graph.outputs, is_fixed) ? graph.outputs : example_outputs(graph);
  std::vector<Shape> shapes;
  for (const TensorInfo& output : examples.empty() ? graph.outputs : examples) {
    Shape& shape = shapes.emplace_back();
    for (const Dimension& dimension : output.shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size.value_or(1));
  }
  return shapes;
}

}  // namespace

Network::Network(Graph source, const Detection& detection, std::optional<size_t> head)
    : GraphEditor(std::move(source), "detection/"),
      settings(detection),
      named_head(head),
      metadata(graph),
      image(as_image(graph.inputs[0]).value_or(ImageInput())),
      size{image.height.value_or(1), image.width.value_or(1)},
      shapes_(shapes_of_outputs(graph)) {}

bool Network::has_operator(std::string_view op) const {
  return std::ranges::count(graph.nodes, op, &Node::op) > 0;
}

Shape Network::output_shape(size_t position) const {
  return position < shapes_.size() ? shapes_[position] : Shape();
}

std::vector<size_t> Network::outputs_where(const std::function<bool(const Shape&)>& fit) const {
  std::vector<size_t> positions;
  for (size_t position = 0; position < graph.outputs.size(); ++position) {
    const Shape shape = output_shape(position);
    if (named_head.value_or(position) == position && !shape.empty() && shape[0] == 1 && fit(shape))
      positions.push_back(position);
  }
  return positions;
}

size_t Network::only_head(const std::vector<size_t>& positions) const {
  if (positions.size() == 1) return positions[0];
  std::vector<std::string> names;
  names.reserve(positions.size());
  for (const size_t position : positions)
    names.push_back("'" + name_in_file(graph.outputs[position]) + "'");
  fail(ErrorCode::InvalidInput, "its boxes could be in {}: name one with --head",
       join(names, " or "));
}

std::string Network::output(size_t position) {
  const TensorInfo info = graph.outputs[position];
  if (info.scale.size() != 1 || info.zero_point.size() != 1) return cast(info.name, DataType::F32);
  return add("DequantizeLinear", {info.name, scalar(info.scale[0]),
                                  constant(make_integer_tensor(info.type, {}, info.zero_point))});
}

void Network::refuse(std::string_view family, const std::string& expected,
                     std::string_view advice) const {
  std::vector<std::string> outputs;
  outputs.reserve(graph.outputs.size());
  for (const TensorInfo& each : graph.outputs)
    outputs.push_back(fmt::format("'{}' {}", name_in_file(each), to_string(each)));
  fail(ErrorCode::InvalidInput,
       "it is no detector of the family '{}': for an image of {}x{} it gives {}, where {} is "
       "expected{}{}",
       family, size[1], size[0], join(outputs), expected, advice.empty() ? "" : ". ", advice);
}

void Network::refuse_family(std::string_view family, std::string_view reason,
                            std::string_view better) const {
  fail(ErrorCode::InvalidInput, "it is no detector of the family '{}': {}. Use the family '{}'",
       family, reason, better);
}

std::string Network::as_rows(const std::string& list, int64_t fields, bool is_open) {
  if (!is_open) return reshape(list, {1, -1, fields});
  const std::string padded =
      add("Pad", {reshape(list, {-1, fields}), integers({0, 0, kMostListedBoxes, 0})});
  return reshape(add("Slice", {padded, integers({0}), integers({kMostListedBoxes})}),
                 {1, kMostListedBoxes, fields});
}

std::string Network::numbers_below(int64_t count) {
  return add("Range", {scalar(0), scalar(static_cast<double>(count)), scalar(1)});
}

std::string Network::fields(const std::string& rows, int64_t first, int64_t count) {
  return add("Slice", {rows, integers({first}), integers({first + count}), integers({2})});
}

void Network::take_best(const std::string& chances, Head& head) {
  head.scores = add("ReduceMax", {chances, integers({2})});
  head.classes = cast(add("ArgMax", {chances}, {{"axis", 2}}), DataType::I32);
}

void Network::take_given_classes(const std::string& numbers, Head& head) {
  head.class_count = std::ssize(metadata.names);
  head.classes = cast(add("Round", {numbers}), DataType::I32);
}

void Network::take_oriented_boxes(const std::string& rows, const std::string& angles, Head& head) {
  const auto height = static_cast<double>(size[0]);
  const auto width = static_cast<double>(size[1]);
  // An angle holds for pixels, whatever unit the network gives the rest in.
  const std::string pixels =
      add("Mul", {as_fractions(fields(rows, 0, 4), fields(rows, 0, 2), {2, 2}),
                  constant(make_tensor(DataType::F32, {4}, {width, height, width, height}))});
  head.is_oriented = true;
  head.extras =
      add("MakeCorners", {add("Concat", {pixels, angles}, {{"axis", 2}})}, {{"size", size}});
  const std::string corners = reshape(head.extras, {1, -1, 4, 2});
  const auto end = [&](const char* op) {
    return add(op, {corners, integers({2})}, {{"keepdims", 0}});
  };
  const Names ends = {end("ReduceMin"), end("ReduceMax")};
  head.boxes = add("MakeBoxes", {add("Concat", ends, {{"axis", 2}})}, {{"coding", "corners"}});
}

void Network::take_best_with_objectness(const std::string& rows, Head& head) {
  take_best(fields(rows, 5, head.class_count), head);
  head.scores = add("Mul", {head.scores, fields(rows, 4, 1)});
  head.iou = 0.45F;
}

std::string Network::as_fractions(const std::string& places, const std::string& witness,
                                  const Shape& point_shape) {
  std::vector<double> sides(element_count(point_shape), 1);
  for (size_t x = 0; x < sides.size(); x += point_shape[1]) {
    sides[x] = static_cast<double>(size[1]);
    sides[x + 1] = static_cast<double>(size[0]);
  }
  const std::string one = scalar(1);
  // Each element is compared first, so that a NaN counts for nothing.
  const std::string is_large = add("Greater", {witness, scalar(kLargestFraction)});
  const std::string any = add("ReduceMax", {add("CastLike", {is_large, one})});
  const std::string units =
      add("Where", {add("Equal", {any, one}),
                    constant(make_tensor(DataType::F32, {std::ssize(sides)}, sides)), one});
  return add("Div", {places, units});
}

std::string Network::boxes_in_any_unit(const std::string& rows, const std::string& coding) {
  // A box of a small image can be several times its size, but its centre stays near it.
  const std::string witness = fields(rows, 0, coding == "corners" ? 4 : 2);
  return add("MakeBoxes", {as_fractions(fields(rows, 0, 4), witness, {2, 2})},
             {{"coding", coding}});
}

}  // namespace ocellus
