// A detector's pipeline: preprocessing, the network, its family's head, selection, and the way back
// to the frame's pixels.
#include "runtime/import/detectors/detection.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "graph/base/fail.h"
#include "graph/model/labels.h"
#include "runtime/import/detectors/head.h"
#include "runtime/import/frames.h"
#include "runtime/import/frames_in_turn.h"
#include "runtime/import/preprocessing.h"
#include "runtime/model_access.h"

namespace ocellus {

Graph with_fixed_image(const Model& model, DetectorFamily family) {
  Graph graph = ModelAccess::graph(model);
  if (is_detector(model))
    fail(ErrorCode::InvalidInput, "it is a whole detector already, and needs no family");
  const std::optional<ImageInput> image =
      graph.inputs.empty() ? std::nullopt : as_image(graph.inputs[0]);
  const std::string second = graph.inputs.size() == 2 ? graph.inputs[1].name : "";
  const bool has_mask = second == "pixel_mask";
  const bool has_sizes = second == kTargetSizesName;
  if (!image || graph.inputs.size() > (has_mask || has_sizes ? 2U : 1U)) {
    std::string inputs;
    for (const TensorInfo& input : graph.inputs)
      inputs += fmt::format(" '{}' {},", input.name, to_string(input));
    fail(ErrorCode::InvalidInput, "it takes{} where one image such as [1, 3, 640, 640] is expected",
         inputs);
  }
  Shape usual = DetectorMetadata(graph).size;
  if (usual.empty())
    usual.assign(
        2, family == DetectorFamily::Detr && !has_sizes && !is_real_time_detr(graph) ? 800 : 640);
  if (second.empty() && fixed_shape(graph.inputs[0])) return graph;
  const int64_t height = image->height.value_or(usual[0]);
  const int64_t width = image->width.value_or(usual[1]);
  graph.inputs[0].shape =
      to_dimensions(image->channels_first ? Shape{1, image->channels, height, width}
                                          : Shape{1, height, width, image->channels});
  if (has_mask) {
    // DETR's says which pixels are no padding.
    const TensorInfo mask = graph.inputs[1];
    Shape shape = {1, height, width};
    for (size_t axis = 1; mask.shape && axis < std::min<size_t>(mask.shape->size(), 3); ++axis)
      shape[axis] = (*mask.shape)[axis].size.value_or(shape[axis]);
    graph.constants.push_back(
        {mask.name, make_integer_tensor(mask.type, shape, Shape(element_count(shape), 1))});
  }
  if (has_sizes) {
    graph.constants.push_back(
        {second, make_tensor(graph.inputs[1].type, {1, 2},
                             {static_cast<double>(width), static_cast<double>(height)})});
  }
  graph.inputs.resize(1);
  return ModelAccess::graph(ModelAccess::make(std::move(graph)));
}

namespace {

void check_settings(const Detection& detection) {
  for (const auto& [name, value] : {std::pair("score", detection.score), {"iou", detection.iou}}) {
    if (const float given = value.value_or(0); std::isnan(given) || given < 0 || given > 1)
      fail(ErrorCode::InvalidInput, "{} is {}, but must be from 0 to 1", name, given);
  }
  if (const int64_t most = detection.max_boxes.value_or(1); most < 1)
    fail(ErrorCode::InvalidInput, "max_boxes is {}, but must be at least 1", most);
  const Shape& points = detection.point_shape;
  if (points.empty()) return;
  if (points.size() != 2 || points[0] < 1 || points[1] < 2 ||
      detection.family != DetectorFamily::Yolo) {
    fail(
        ErrorCode::InvalidInput,
        "the shape of the points is {}, but must be a count and 2 or more fields, such as [17, 3], "
        "for the family 'yolo'",
        to_string(points));
  }
}

void take_names(Network& network, const Head& head) {
  const std::vector<std::string>& names = network.metadata.names;
  require(names.empty() || std::ssize(names) == head.class_count,
          "its metadata names {} classes, but its output has {}", names.size(), head.class_count);
  Graph& graph = network.graph;
  if (!names.empty()) graph.labels = names;
  if (const auto& numbered = network.metadata.rf_detr.names; !numbered.empty()) {
    graph.labels.clear();
    for (int64_t kind = 0; kind < head.class_count; ++kind)
      graph.labels.push_back(numbered.contains(kind) ? numbered.at(kind) : std::to_string(kind));
  }
  graph.metadata.clear();
  if (head.class_count > 0)
    graph.metadata.emplace(kClassCountKey, std::to_string(head.class_count));
}

/// From the head's candidates, of each frame, to the outputs.
void add_selection(Network& network, const Head& head, const Detection& detection,
                   const PreprocessedInput& input, bool is_batch) {
  const auto threshold = [&](size_t which, float value) {
    return network.constant(make_tensor(DataType::F32, {}, {value}), kThresholdNames[which]);
  };
  const auto rows_of = [&](const std::string& name) {
    return is_batch || name.empty() ? name : network.add("Squeeze", {name, network.integers({0})});
  };
  const std::string extras = head.extras.empty() ? "" : "detection/extras";
  const std::string frames = is_batch ? "frames" : "";
  network.add_node(
      {"SelectBoxes",
       {rows_of(head.boxes), head.scores, rows_of(head.extras), head.classes,
        threshold(0, detection.score.value_or(head.score)),
        threshold(1, detection.iou.value_or(head.iou))},
       {"detection/selected", "scores", extras, "classes", frames},
       {{"capacity", detection.max_boxes.value_or(head.prototypes.empty() ? 300 : 100)},
        {"across_classes", int64_t{detection.across_classes}}}});
  if (head.is_oriented) network.graph.nodes.back().attributes["overlap"] = "oriented";
  const std::string boxes = network.add("UndoFit", {"detection/selected", input.view});
  network.add_node({"ToPixels", {boxes, input.frame}, {"boxes"}});
  // They are declared, since nothing is inferred past a network's own suppression.
  const auto give = [&](const std::string& name, DataType type, std::vector<Dimension> row = {}) {
    row.insert(row.begin(), {std::nullopt, "count"});
    network.graph.outputs.push_back({name, type, row});
  };
  network.graph.outputs.clear();
  give("boxes", DataType::F32, to_dimensions({4}));
  give("scores", DataType::F32);
  give("classes", DataType::I32);
  if (const Shape shape = head.is_oriented ? Shape{4, 2} : head.point_shape; !shape.empty()) {
    const std::string name = head.is_oriented ? "corners" : "points";
    Attributes how;
    // Clipping would bend an oriented box.
    if (head.is_oriented) how["clip"] = 0;
    const std::string places = network.reshape(extras, {0, shape[0], shape[1]});
    network.add_node(
        {"ToPixels", {network.add("UndoFit", {places, input.view}, how), input.frame}, {name}});
    give(name, DataType::F32, to_dimensions(shape));
  }
  if (!head.prototypes.empty()) {
    std::string weights = extras;
    if (head.whole_masks > 0) {
      const std::string is_own =
          network.add("Equal", {extras, network.numbers_below(head.whole_masks)});
      weights = network.cast(is_own, DataType::F32);
    }
    Node masks{
        "BoxMasks", {weights, head.prototypes, boxes, input.view, input.frame, frames}, {"masks"}};
    if (!detection.full_masks) masks.attributes["size"] = network.size;
    network.add_node(std::move(masks));
    give("masks", DataType::U8,
         detection.full_masks ? std::vector<Dimension>(2) : to_dimensions(network.size));
  }
  if (is_batch) give(frames, DataType::I32);
}

Preprocessing preprocessing_of_family(const Graph& graph, DetectorFamily family) {
  constexpr float kGrey = 114;
  // YOLOs are trained on OpenCV's linear resize, which does not antialias.
  if (family == DetectorFamily::Yolo) {
    return {.mean = {0},
            .std = {255},
            .fit = Fit::Letterbox,
            .pad = kGrey,
            .antialias = false,
            .whole_pixels = true};
  }
  if (family == DetectorFamily::Yolox) {
    return {.mean = {0},
            .std = {1},
            .order = ChannelOrder::Bgr,
            .fit = Fit::Corner,
            .pad = kGrey,
            .antialias = false,
            .whole_pixels = true};
  }
  // Those with several outputs come from libraries that resize with Pillow.
  if (is_real_time_detr(graph))
    return {.mean = {0}, .std = {255}, .antialias = graph.outputs.size() > 1};
  return {.mean = {123.675F, 116.28F, 103.53F},
          .std = {58.395F, 57.12F, 57.375F},
          .antialias = DetectorMetadata(graph).rf_detr.antialias.value_or(true)};
}

}  // namespace

std::optional<DetectorFamily> recognise_family(const Model& network) {
  try {
    const Detection usual;
    Network whole(with_fixed_image(network, usual.family), usual, std::nullopt);
    if (is_surely_detr(whole)) return DetectorFamily::Detr;
    if (is_surely_yolo(whole)) return DetectorFamily::Yolo;
    if (is_surely_yolox(whole)) return DetectorFamily::Yolox;
    return std::nullopt;
  } catch (const Error&) {
    // It takes no image, or none of a detector's usual size.
    return std::nullopt;
  }
}

DetectorFamily certain_family(const Model& network) {
  if (const auto family = recognise_family(network)) return *family;
  // This has the better message for a whole detector, and for a model that takes no image.
  with_fixed_image(network, DetectorFamily::Yolo);
  fail(ErrorCode::InvalidInput,
       "its file does not show that it is a detector of a known family. If it is one, name the "
       "family: 'yolo', 'yolox' or 'detr', as in --detect yolo");
}

Preprocessing usual_preprocessing(const Model& network, DetectorFamily family) {
  const Graph& graph = ModelAccess::graph(network);
  Preprocessing how = preprocessing_of_family(graph, family);
  const OwnPreprocessing own = find_own_preprocessing(graph);
  if (own.takes_levels) {
    how.mean = {0};
    how.std = {1};
  }
  if (own.takes_bgr) how.order = ChannelOrder::Bgr;
  return how;
}

Model with_detection(const Model& network, const Detection& detection) {
  check_settings(detection);
  Graph sized = ModelAccess::graph(network);
  if (detection.preprocessing && !sized.inputs.empty())
    fix_picture_size(sized.inputs[0], *detection.preprocessing);
  const bool has_size = detection.preprocessing && detection.preprocessing->size;
  Graph fixed =
      with_fixed_image(has_size ? ModelAccess::make(std::move(sized)) : network, detection.family);
  std::optional<size_t> named_head;
  if (!detection.head.empty()) named_head = position_of(fixed.outputs, detection.head, "output");
  for (const std::string name :
       {"boxes", "scores", "classes", "points", "corners", "masks", "frames", kThresholdNames[0],
        kThresholdNames[1], kWantedClassesName}) {
    if (name == fixed.inputs[0].name) fixed.inputs[0].name += kNetworkSuffix;
    rename_tensor(fixed, name, name + std::string(kNetworkSuffix));
  }
  Network whole(std::move(fixed), detection, named_head);
  const Head head = detection.family == DetectorFamily::Yolo    ? add_yolo_head(whole)
                    : detection.family == DetectorFamily::Yolox ? add_yolox_head(whole)
                                                                : add_detr_head(whole);
  if (detection.full_masks && head.prototypes.empty())
    fail(ErrorCode::InvalidInput, "full masks are asked for, but the network gives no masks");
  take_names(whole, head);
  whole.graph.outputs.clear();
  for (const std::string& name :
       {head.boxes, head.scores, head.classes, head.extras, head.prototypes}) {
    if (!name.empty()) whole.add_output(name);
  }
  const Preprocessing how =
      detection.preprocessing.value_or(usual_preprocessing(network, detection.family));
  const PreprocessedInput input = add_preprocessing(whole, how)[0];
  if (how.batch) count_frames_in_turn(whole);
  add_selection(whole, head, detection, input, how.batch);
  return ModelAccess::make(std::move(whole.graph));
}

bool is_detector(const Model& model) {
  const auto selects_classes = [](const Node& node) {
    return node.op == "SelectBoxes" && node.inputs.size() > 3 && !node.inputs[3].empty();
  };
  const auto gives = [&](std::string_view name) {
    return std::ranges::count(model.outputs(), name, &TensorInfo::name) > 0;
  };
  return gives("boxes") && gives("scores") && gives("classes") &&
         std::ranges::any_of(ModelAccess::graph(model).nodes, selects_classes);
}

std::optional<size_t> count_detector_classes(const Model& model) {
  return stored_class_count(ModelAccess::graph(model));
}

}  // namespace ocellus
