// The heads of Ultralytics' exports, and of YOLOX. Their layouts are told apart by which axis has
// as many elements as the image's grids have cells.
#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/import/detectors/head.h"

namespace ocellus {
namespace {

const Shape kUsualStrides = {8, 16, 32};

int64_t count_cells(const Shape& size, const Shape& strides) {
  int64_t cells = 0;
  for (const int64_t stride : strides)
    cells += ceil_div(size[0], stride) * ceil_div(size[1], stride);
  return cells;
}

/// Those of the grids that have so many cells. None if no known network has.
Shape strides_for(const Shape& size, int64_t cells) {
  for (const Shape& strides : {kUsualStrides, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}) {
    if (count_cells(size, strides) == cells) return strides;
  }
  return {};
}

enum class Layout : std::uint8_t {
  Columns,     ///< From v8 on: [1, 4 + classes + extras, cells].
  Anchored,    ///< v5: [1, 3 x cells, 5 + classes + extras], with an objectness after the box.
  Suppressed,  ///< [1, boxes, 6 + extras]: two corners, the score and the class.
};

std::optional<Layout> layout_of(const Network& network, const Shape& shape, int64_t extras) {
  if (shape.size() != 3 || shape[0] != 1) return std::nullopt;
  if (!network.metadata.needs_no_suppression) {
    if (!strides_for(network.size, shape[2]).empty() && shape[1] > 4 + extras)
      return Layout::Columns;
    if (shape[1] % 3 == 0 && !strides_for(network.size, shape[1] / 3).empty() &&
        shape[2] > 5 + extras)
      return Layout::Anchored;
  }
  return shape[2] == 6 + extras ? std::optional(Layout::Suppressed) : std::nullopt;
}

/// Gives how many fields of a row follow its classes.
int64_t find_task(Network& network, size_t other_output, Head& head) {
  const DetectorMetadata& metadata = network.metadata;
  const std::string& task = metadata.task;
  if (!task.empty() && task != "detect" && task != "pose" && task != "segment")
    fail(ErrorCode::Unsupported, "its task is '{}', and not detect, pose or segment", task);
  if (task == "pose") {
    require(!metadata.point_shape.empty() && metadata.point_shape[1] >= 2,
            "its task is pose, but its metadata has no 'kpt_shape' of 2 or more fields");
    head.point_shape = metadata.point_shape;
    return element_count(head.point_shape);
  }
  const Shape shape = network.output_shape(other_output);
  if (shape.size() != 4) {
    if (task == "segment") network.refuse("yolo", "a second output [1, 32, h, w], for its masks,");
    return 0;
  }
  head.prototypes = network.output(other_output);
  if (network.image.channels_first) return shape[1];
  head.prototypes = network.add("Transpose", {head.prototypes}, {{"perm", Shape{0, 3, 1, 2}}});
  return shape[3];
}

void score_with_objectness(Network& network, const std::string& rows, Head& head) {
  network.take_best(network.fields(rows, 5, head.class_count), head);
  head.scores = network.add("Mul", {head.scores, network.fields(rows, 4, 1)});
  head.iou = 0.45F;
}

}  // namespace

Head add_yolo_head(Network& network) {
  const size_t first = network.output_shape(0).size() == 4 ? 1 : 0;
  Head head;
  const int64_t extras = find_task(network, 1 - first, head);
  const Shape shape = network.output_shape(first);
  const std::optional<Layout> layout = layout_of(network, shape, extras);
  if (!layout) {
    network.refuse(
        "yolo", fmt::format("[1, {1} + classes, {0}], [1, {2}, {3} + classes] or [1, boxes, {4}]",
                            count_cells(network.size, kUsualStrides), 4 + extras,
                            3 * count_cells(network.size, kUsualStrides), 5 + extras, 6 + extras));
  }
  std::string rows = network.output(first);
  int64_t before_extras = shape[2] - extras;
  if (layout == Layout::Columns) {
    rows = network.add("Transpose", {rows}, {{"perm", Shape{0, 2, 1}}});
    before_extras = shape[1] - extras;
    head.class_count = before_extras - 4;
    network.take_best(network.fields(rows, 4, head.class_count), head);
    head.iou = 0.7F;
  } else if (layout == Layout::Anchored) {
    head.class_count = before_extras - 5;
    score_with_objectness(network, rows, head);
  } else {
    head.class_count = std::ssize(network.metadata.names);
    head.scores = network.fields(rows, 4, 1);
    head.classes = network.add("Cast", {network.add("Round", {network.fields(rows, 5, 1)})},
                               {{"to", to_onnx_type(DataType::I32)}});
  }
  // A TFLite export gives fractions, which survive quantisation beside the scores. Those that are
  // made straight from PyTorch, with the channels first, leave suppressed boxes in pixels.
  const bool are_fractions =
      !network.image.channels_first || (network.metadata.is_tflite && layout != Layout::Suppressed);
  head.point_units = are_fractions ? Shape{1, 1} : network.size;
  head.boxes = network.add("MakeBoxes", {rows},
                           {{"coding", layout == Layout::Suppressed ? "corners" : "centre_size"},
                            {"size", head.point_units}});
  if (extras > 0) head.extras = network.fields(rows, before_extras, extras);
  return head;
}

Head add_yolox_head(Network& network) {
  const Shape shape = network.output_shape(0);
  const Shape strides = shape.size() == 3 ? strides_for(network.size, shape[1]) : Shape();
  if (strides.empty() || shape[0] != 1 || shape[2] <= 5) {
    network.refuse("yolox",
                   fmt::format("[1, {}, 5 + classes]", count_cells(network.size, kUsualStrides)));
  }
  Head head{.class_count = shape[2] - 5, .score = 0.3F};
  const std::string rows = network.output(0);
  score_with_objectness(network, rows, head);
  // An export may decode its boxes itself, which takes their sizes' exponentials.
  if (network.has_operator("Exp")) {
    head.boxes =
        network.add("MakeBoxes", {rows}, {{"coding", "centre_size"}, {"size", network.size}});
    return head;
  }
  std::string image = network.graph.inputs[0].name;
  if (network.image.channels_first)
    image = network.add("Transpose", {image}, {{"perm", Shape{0, 2, 3, 1}}});
  const std::string anchors =
      network.add("Anchors", {image}, {{"strides", strides}, {"offset", 0.0F}});
  const std::string boxes =
      network.add("DecodeBoxes", {rows, anchors}, {{"coding", "centre_log_size"}});
  head.boxes = network.add("Unsqueeze", {boxes, network.integers({0})});
  return head;
}

}  // namespace ocellus
