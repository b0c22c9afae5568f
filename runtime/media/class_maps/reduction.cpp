#include "runtime/media/class_maps/reduction.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/model/graph_editor.h"
#include "runtime/import/frames.h"
#include "runtime/media/class_maps/cells.h"
#include "runtime/media/class_maps/recognition.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

MapOutput map_to_reduce(const Model& model) {
  const std::optional<MapOutput> map = find_map_output(model);
  const TensorInfo& output = model.outputs().at(map ? map->position : 0);
  const auto refuse = [&](std::string_view why) {
    return Error(ErrorCode::InvalidInput,
                 fmt::format("output '{}' is {}, {}", output.name, to_string(output), why));
  };
  if (!map) {
    throw refuse(
        "but a class map needs classes [1, H, W], or scores [1, C, H, W] or [1, H, W, C], in the "
        "proportions of an image that the model takes");
  }
  if (map->holds == MapOutput::Holds::Levels)
    throw refuse("which has one channel and no sigmoid, so no threshold is known for its classes");
  if (map->has_doubtful_axes) {
    throw refuse(
        "whose classes may be first or last: put an ArgMax behind the network, in a description");
  }
  return *map;
}

/// How many pixels of the frame lie along a cell, for a network that takes any size.
int64_t stride_of_open_map(const Model& model, const MapOutput& map) {
  constexpr int64_t kExampleSide = 256;
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  if (frames.size() != 1) return 1;
  InputShapes shapes;
  for (const Shape& shape : plane_shapes(frames[0].source.format, {kExampleSide, kExampleSide}))
    shapes.emplace(frames[0].planes[shapes.size()], shape);
  try {
    const std::optional<Shape> shape =
        fixed_shape(model.with_shapes(shapes).outputs()[map.position]);
    return shape ? kExampleSide / std::max<int64_t>(shape->at(map.row_axis), 1) : 1;
  } catch (const Error&) {
    return 1;  // It does not take that size.
  }
}

/// The Resize that takes coarse scores to the size of the network's image, as its training does.
/// Classes that are chosen before it would have steps of many pixels. It lacks its first input.
std::optional<Node> enlargement(GraphEditor& editor, const Model& model, const MapOutput& map) {
  const std::vector<Dimension>& shape = model.outputs()[map.position].shape.value();
  const std::optional<int64_t> height = shape[map.row_axis].size;
  const std::optional<int64_t> width = shape[map.row_axis + 1].size;
  const auto rows = static_cast<int64_t>(map.row_axis);
  Node resize{.op = "Resize", .attributes = {{"mode", "linear"}, {"axes", Shape{rows, rows + 1}}}};
  if (const std::optional<FrameSize> image = network_size(model)) {
    if (!height || !width || 3 * *height > 2 * image->height) return std::nullopt;
    // As with 65 cells for 513 pixels, where the first and the last lie on the image's corners.
    if (image->height % *height != 0 && (image->height - 1) % (*height - 1) == 0)
      resize.attributes["coordinate_transformation_mode"] = "align_corners";
    resize.inputs = {"", "", "", editor.integers({image->height, image->width})};
    return resize;
  }
  const int64_t stride = height ? 1 : stride_of_open_map(model, map);
  if (stride < 2) return std::nullopt;
  resize.inputs = {"", "",
                   editor.constant(make_integer_tensor(DataType::F32, {2}, {stride, stride}))};
  return resize;
}

/// Integers or booleans [N, h, w].
std::string add_choice(GraphEditor& editor, const Model& model, const MapOutput& map,
                       std::string x) {
  const TensorInfo& output = model.outputs()[map.position];
  const int64_t channels = map.row_axis == 1 ? 3 : 1;
  if (map.holds != MapOutput::Holds::Classes) {
    std::optional<Node> resize = enlargement(editor, model, map);
    const bool is_chance = map.holds == MapOutput::Holds::Chance;
    // One scale for all classes keeps their order.
    if (output.scale.size() > (is_chance ? 0U : 1U)) {
      const Shape each = output.scale.size() > 1 ? Shape{std::ssize(output.scale)} : Shape();
      const std::vector<double> scales(output.scale.begin(), output.scale.end());
      x = editor.add("DequantizeLinear",
                     {x, editor.constant(make_tensor(DataType::F32, each, scales)),
                      editor.constant(make_integer_tensor(output.type, each, output.zero_point))},
                     {{"axis", channels}});
    }
    if (resize || is_chance) x = editor.cast(x, DataType::F32);
    if (resize) {
      resize->inputs[0] = x;
      x = editor.add(resize->op, resize->inputs, resize->attributes);
    }
    if (!is_chance) return editor.add("ArgMax", {x}, {{"axis", channels}, {"keepdims", 0}});
    x = editor.add("Greater", {x, editor.scalar(0.5)});
  }
  return output.shape.value().size() == 3 ? x
                                          : editor.add("Squeeze", {x, editor.integers({channels})});
}

/// The narrowest that holds the classes, and a value for no class.
DataType type_of_classes(const TensorInfo& output, std::optional<int64_t> classes) {
  if (!classes) return is_float(output.type) ? DataType::I32 : output.type;
  return *classes <= kNoNarrowClass ? DataType::U8
         : *classes <= kNoWideClass ? DataType::U16
                                    : DataType::I32;
}

Model reduced(const Model& model, bool keeps_output) {
  const MapOutput map = map_to_reduce(model);
  const TensorInfo& output = model.outputs()[map.position];
  const bool is_ready =
      map.holds == MapOutput::Holds::Classes &&
      (keeps_output ? find_class_map(model).has_value() : output.name == kClassMapName);
  if (is_ready && model.labels().empty()) return model;
  const std::optional<int64_t> classes = count_map_classes(model, map);
  check_map_labels(model, classes);
  if (is_ready) return model;

  GraphEditor editor(ModelAccess::graph(model), "class_map/");
  const bool keeps = keeps_output && output.name != kClassMapName;
  const std::string name = keeps ? kAddedClassMapName : kClassMapName;
  const std::string displaced = editor.fresh_name("network");
  rename_tensor(editor.graph, name, displaced);
  const std::string choice =
      add_choice(editor, model, map, output.name == name ? displaced : output.name);
  editor.add_node(
      {"Cast", {choice}, {name}, {{"to", to_onnx_type(type_of_classes(output, classes))}}});
  // It is declared, since nothing is inferred past a graph break.
  const TensorInfo result{name, type_of_classes(output, classes),
                          std::vector<Dimension>{output.shape.value()[0], {}, {}}};
  (keeps ? editor.graph.outputs.emplace_back() : editor.graph.outputs[map.position]) = result;
  editor.graph.has_default_sizes = false;
  return ModelAccess::make(std::move(editor.graph));
}

}  // namespace

void check_map_labels(const Model& segmenter, std::optional<int64_t> classes) {
  if (segmenter.labels().empty() || !classes || *classes == std::ssize(segmenter.labels())) return;
  fail(ErrorCode::InvalidInput, "there are {} labels, but the model has {} classes",
       segmenter.labels().size(), *classes);
}

Model with_class_map(const Model& segmenter) { return reduced(segmenter, false); }

Model with_added_class_map(const Model& segmenter) { return reduced(segmenter, true); }

}  // namespace ocellus::media
