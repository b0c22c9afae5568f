// Frigate's users have tuned their filters to its scores and label maps. So where it reads an
// output in another way than the network's authors do, these heads follow Frigate.
#include "runtime/import/detectors/frigate.h"

#include "graph/base/fail.h"
#include "runtime/import/detectors/lists.h"
#include "runtime/import/preprocessing.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

constexpr float kFrigateScore = 0.4F;
/// It holds across classes.
constexpr float kFrigateIou = 0.4F;

struct AnchoredGrid {
  int64_t stride;
  std::array<double, 6> sizes;  ///< The width and the height of each anchor, in pixels.
};
/// YOLOv7's, which Frigate takes for every YOLO that gives feature maps.
constexpr std::array<AnchoredGrid, 3> kFrigateGrids = {{{8, {12, 16, 19, 36, 40, 28}},
                                                        {16, {36, 75, 76, 55, 72, 146}},
                                                        {32, {142, 110, 192, 243, 459, 401}}}};
constexpr int64_t kAnchorsInCell = 3;

/// As TFLite's detection operator gives them: boxes with y first, classes, scores and a count.
Head add_ssd_lists(Network& network) {
  const Shape boxes = network.output_shape(0);
  const bool fits = network.graph.outputs.size() == 4 && boxes.size() == 3 && boxes[2] == 4 &&
                    network.output_shape(1) == Shape{1, boxes[1]} &&
                    network.output_shape(2) == Shape{1, boxes[1]} &&
                    element_count(network.output_shape(3)) == 1;
  if (!fits) network.refuse("ssd", "boxes [1, N, 4], classes [1, N], scores [1, N] and a count");
  Head head = add_separate_lists(network, {.boxes = 0, .scores = 2, .classes = 1, .count = 3});
  head.boxes = network.as_rows(network.output(0), 4, network.has_open_shape(0));
  return head;
}

bool gives_anchored_maps(const Network& network) {
  const Shape first = network.output_shape(0);
  if (network.graph.outputs.size() != kFrigateGrids.size() || first.size() != 4 ||
      first[1] % kAnchorsInCell != 0 || first[1] / kAnchorsInCell <= 5)
    return false;
  for (size_t position = 0; position < kFrigateGrids.size(); ++position) {
    const int64_t stride = kFrigateGrids[position].stride;
    if (network.output_shape(position) !=
        Shape{1, first[1], ceil_div(network.size[0], stride), ceil_div(network.size[1], stride)})
      return false;
  }
  return true;
}

/// From a map [1, anchors x fields, h, w] of sigmoids to rows that start with a centre and a size
/// in pixels.
std::string decode_anchored_map(Network& network, size_t position) {
  const std::string map = network.output(position);
  if (comes_from(network.graph, map, "Conv"))
    fail(ErrorCode::InvalidInput, "its feature maps hold logits, where Frigate expects sigmoids");
  const auto& [stride, sizes] = kFrigateGrids[position];
  const Shape shape = network.output_shape(position);
  const int64_t cells = shape[2] * shape[3];
  const int64_t fields = shape[1] / kAnchorsInCell;
  std::vector<double> origins;
  std::vector<double> largest;
  for (int64_t anchor = 0; anchor < kAnchorsInCell; ++anchor) {
    for (int64_t cell = 0; cell < cells; ++cell) {
      for (const int64_t place : {cell % shape[3], cell / shape[3]})
        origins.push_back((static_cast<double>(place) - 0.5) * static_cast<double>(stride));
      largest.insert(largest.end(), {4 * sizes[2 * anchor], 4 * sizes[2 * anchor + 1]});
    }
  }
  const auto pairs = [&](const std::vector<double>& values) {
    return network.constant(make_tensor(DataType::F32, {kAnchorsInCell * cells, 2}, values));
  };
  const std::string rows = network.reshape(
      network.transpose(network.reshape(map, {kAnchorsInCell, fields, cells}), {0, 2, 1}),
      {1, -1, fields});
  const std::string shifts = network.add(
      "Mul", {network.fields(rows, 0, 2), network.scalar(2 * static_cast<double>(stride))});
  const std::string roots = network.fields(rows, 2, 2);
  const Names parts = {network.add("Add", {shifts, pairs(origins)}),
                       network.add("Mul", {network.add("Mul", {roots, roots}), pairs(largest)}),
                       network.fields(rows, 4, fields - 4)};
  return network.add("Concat", parts, {{"axis", 2}});
}

Head add_anchored_maps(Network& network) {
  Names grids;
  for (size_t position = 0; position < kFrigateGrids.size(); ++position)
    grids.push_back(decode_anchored_map(network, position));
  const std::string rows = network.add("Concat", grids, {{"axis", 1}});
  Head head{.class_count = network.output_shape(0)[1] / kAnchorsInCell - 5};
  network.take_best_with_objectness(rows, head);
  const std::string boxes =
      network.add("MakeBoxes", {rows}, {{"coding", "centre_size"}, {"size", network.size}});
  // These alone are clipped before suppression.
  head.boxes = network.add("Clip", {boxes, network.scalar(0), network.scalar(1)});
  return head;
}

/// RF-DETR is trained with sigmoids. Frigate takes a softmax, and numbers the classes from the
/// second logit.
Head add_softmax_queries(Network& network) {
  const Shape logits = network.output_shape(1);
  if (logits.size() != 3 || logits[2] < 2 || network.output_shape(0) != Shape{1, logits[1], 4})
    network.refuse("rfdetr", "[1, queries, 4] and [1, queries, 1 + classes]");
  Head head{.boxes = network.add("MakeBoxes", {network.output(0)}, {{"coding", "centre_size"}})};
  network.take_best(network.fields(network.add("Softmax", {network.output(1)}), 1, logits[2] - 1),
                    head);
  return head;
}

/// Its `iou` is Frigate's, which suppresses nothing more in an SSD's or a YOLO-NAS's list.
Head add_frigate_head(Network& network, FrigateType type) {
  if (type == FrigateType::Ssd) return add_ssd_lists(network);
  if (const Shape first = network.output_shape(0);
      type == FrigateType::YoloNas && first.size() == 2 && first[1] == 7)
    return add_rows_of_seven(network, {.output = 0, .class_field = 6});
  Head head = type == FrigateType::Yolox     ? add_yolox_head(network)
              : type == FrigateType::Dfine   ? add_detr_head(network)
              : type == FrigateType::RfDetr  ? add_softmax_queries(network)
              : gives_anchored_maps(network) ? add_anchored_maps(network)
                                             : add_yolo_head(network);
  head.iou = kFrigateIou;
  return head;
}

DetectorFamily family_of_frigate_type(FrigateType type) {
  if (type == FrigateType::Dfine || type == FrigateType::RfDetr) return DetectorFamily::Detr;
  return type == FrigateType::Yolox ? DetectorFamily::Yolox : DetectorFamily::Yolo;
}

}  // namespace

Model with_frigate_decoding(const Model& network, FrigateType type, int64_t capacity,
                            bool takes_levels) {
  const Detection detection{.family = family_of_frigate_type(type)};
  Network whole(with_fixed_image(network, detection.family), detection, std::nullopt);
  const Head head = add_frigate_head(whole, type);
  const Names selected =
      whole.add_many(4, "SelectBoxes",
                     {whole.add("Squeeze", {head.boxes, whole.integers({0})}), head.scores, "",
                      head.classes, whole.scalar(kFrigateScore), whole.scalar(head.iou)},
                     {{"capacity", capacity}, {"across_classes", 1}});
  whole.graph.nodes.back().outputs[2].clear();  // There are no extras.
  // They are declared, since nothing is inferred past a network's own suppression.
  const Dimension count = {std::nullopt, "count"};
  whole.graph.outputs = {{selected[0], DataType::F32, std::vector{count, Dimension{4}}},
                         {selected[1], DataType::F32, std::vector{count}},
                         {selected[3], DataType::I32, std::vector{count}}};
  if (takes_levels) {
    Preprocessing how{.antialias = false};
    if (type != FrigateType::Ssd) {
      const Preprocessing usual = usual_preprocessing(network, detection.family);
      how.mean = usual.mean;
      how.std = usual.std;
    } else if (whole.graph.inputs[0].std.empty()) {
      fail(ErrorCode::InvalidInput,
           "its file does not say how to scale levels of 0..255, so set Frigate's input_dtype");
    }
    add_preprocessing(whole, how);
  }
  return ModelAccess::make(std::move(whole.graph));
}

}  // namespace ocellus
