// A second model on each box: the box's crop of the frame takes the place of that model's own
// frame.
#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"
#include "graph/builder/inline_graph.h"
#include "graph/model/labels.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/detectors/evidence.h"
#include "runtime/import/frames.h"
#include "runtime/import/groups.h"
#include "runtime/import/image_input.h"
#include "runtime/import/preprocessing.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// A picture of the second network's size, and how a frame gets that size.
struct CropReader {
  Graph graph;  ///< From f32 [1, height, width, 3].
  Attributes resizing;
  Shape size;
  std::string fit;
  std::string order;
  float pad = 0;
  Shape resize;  ///< What a box is fitted to. The network sees its centre.
};

std::string order_of(const Graph& graph, const FrameInput& frame) {
  return frame.converter ? graph.nodes[*frame.converter].text("order", "rgb") : "rgb";
}

bool has_preprocessing(const Model& model) {
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  return !frames.empty() && frames[0].converter;
}

CropReader as_crop_reader(const Model& second) {
  const Model model = has_preprocessing(second) ? second : with_second_preprocessing(second, {});
  const Graph& whole = ModelAccess::graph(model);
  const FrameInput frame = find_frame_inputs(whole).at(0);
  if (whole.inputs.size() != frame.planes.size())
    fail(ErrorCode::InvalidInput, "it must take one picture, and nothing else");
  const Node* fitting = find_fitting(whole, frame);
  if (fitting == nullptr) {
    fail(ErrorCode::InvalidInput,
         "it takes pictures of any size, so there is none to give the crops: fix one by "
         "--then-shape or with_shapes");
  }
  CropReader reader{whole, fitting->attributes, fitting->integers("size"),
                    producers_in(whole).at(fitting->inputs[1])->text("fit", "letterbox"),
                    order_of(whole, frame)};
  const Node& view = *producers_in(whole).at(fitting->inputs[1]);
  reader.resize = view.has("resize") ? view.integers("resize") : reader.size;
  if (fitting->has("extrapolation")) reader.pad = fitting->real("extrapolation");
  Graph& graph = reader.graph;
  graph.nodes.erase(graph.nodes.begin() + (fitting - whole.nodes.data()));
  graph.inputs = {{fitting->outputs[0], DataType::F32,
                   to_dimensions({1, reader.size.at(0), reader.size.at(1), 3})}};
  remove_unused(graph);
  for (const Node& node : graph.nodes) {
    if (node.op == "SelectBoxes" || std::ranges::count(node.inputs, frame.planes[0]) > 0) {
      fail(ErrorCode::Unsupported,
           "it is a pipeline that finds boxes itself, or reads its frame again: give its network");
    }
  }
  // With one crop, so that a model of a batch has fixed shapes too.
  graph = ModelAccess::graph(ModelAccess::make(std::move(graph)));
  for (const TensorInfo& output : graph.outputs) {
    if (fixed_shape(output)) continue;
    fail(ErrorCode::Unsupported, "its output '{}' is {}, but must have one shape for all boxes",
         output.name, to_string(output));
  }
  return reader;
}

/// f32 [N, height, width, 3], of boxes x0, y0, x1, y1 in the frame's pixels.
std::string add_crops(GraphEditor& builder, const std::string& frame, const std::string& boxes,
                      const std::string& frames, const CropReader& reader, float margin) {
  const auto fields = [&](const Shape& which) {
    return builder.add("Gather", {boxes, builder.integers(which)}, {{"axis", 1}});
  };
  const auto times = [&](const std::string& x, double factor) {
    return builder.add("Mul", {x, builder.scalar(factor)});
  };
  // These are pairs of y and x.
  const std::string centres = times(builder.add("Add", {fields({1, 0}), fields({3, 2})}), 0.5);
  const std::string sides = builder.add(
      "Max", {times(builder.add("Sub", {fields({3, 2}), fields({1, 0})}), 1 + 2.0 * margin),
              builder.scalar(1e-3)});
  std::string shown = sides;
  if (reader.fit != "stretch" || reader.resize != reader.size) {
    const auto pair = [&](const Shape& size) {
      return builder.constant(make_integer_tensor(DataType::F32, {2}, size));
    };
    std::string step = builder.add("Div", {sides, pair(reader.resize)});
    if (reader.fit != "stretch") {
      step = builder.add(reader.fit == "crop" ? "ReduceMin" : "ReduceMax",
                         {step, builder.integers({1})});
    }
    shown = builder.add("Mul", {pair(reader.size), step});
  }
  const std::string low =
      builder.add("Sub", {centres, times(reader.fit == "corner" ? sides : shown, 0.5)});
  const std::string extents =
      builder.cast(builder.add("Shape", {frame}, {{"start", 1}, {"end", 3}}), DataType::F32);
  const std::string views =
      builder.add("Concat",
                  {builder.add("Div", {low, extents}),
                   builder.add("Div", {builder.add("Add", {low, shown}), extents})},
                  {{"axis", 1}});
  std::string crops = builder.add("CropResize", {frame, views, frames}, reader.resizing);
  if (reader.fit == "stretch" || reader.fit == "crop") return crops;

  // The bars hide what lies around the box.
  const std::string shares = builder.add("Div", {sides, shown});
  for (const int axis : {0, 1}) {
    std::vector<double> needed;
    for (int64_t i = 0; i < reader.size[axis]; ++i) {
      const double place = (static_cast<double>(i) + 0.5) / static_cast<double>(reader.size[axis]);
      needed.push_back(reader.fit == "corner" ? place : std::abs(2 * place - 1));
    }
    Shape shape(4, 1);
    shape[1 + axis] = reader.size[axis];
    const std::string share = builder.reshape(
        builder.add("Gather", {shares, builder.integers({axis})}, {{"axis", 1}}), {0, 1, 1, 1});
    const std::string is_bar =
        builder.add("Less", {share, builder.constant(make_tensor(DataType::F32, shape, needed))});
    crops = builder.add("Where", {is_bar, builder.scalar(reader.pad), crops});
  }
  return crops;
}

/// Of an output for one picture, if it is one row of several numbers.
std::optional<int64_t> row_length(const TensorInfo& output) {
  const Shape shape = fixed_shape(output).value();
  const int64_t count = element_count(shape);
  const bool is_row = count > 1 && std::ranges::count(shape, count) == 1;
  return is_row && (is_float(output.type) || output.scale.size() == 1) ? std::optional(count)
                                                                       : std::nullopt;
}

bool gives_chances(const Graph& graph, const TensorInfo& output) {
  return std::ranges::all_of(sources_of(graph, output.name), [](const Node* node) {
    return node != nullptr && node->op != "LogSoftmax" &&
           (node->op.ends_with("Softmax") || node->op.ends_with("Sigmoid"));
  });
}

/// The only output, if it is a row. Of several, one may as well hold a box's corners, so it is the
/// first that has a number for each label; or without labels, the first that holds chances.
std::optional<size_t> find_class_scores(const Graph& graph) {
  for (size_t position = 0; position < graph.outputs.size(); ++position) {
    const std::optional<int64_t> length = row_length(graph.outputs[position]);
    if (!length) continue;
    const int64_t spare = std::ssize(graph.labels) - *length;
    if (graph.outputs.size() == 1 ||
        (graph.labels.empty() ? gives_chances(graph, graph.outputs[position])
                              : spare == 0 || spare == 1))
      return position;
  }
  return std::nullopt;
}

/// Gives each output of the reader's graph a first axis of 1, and real numbers for quantised ones.
void give_plain_rows(CropReader& reader) {
  GraphEditor builder(std::move(reader.graph), "row/");
  for (TensorInfo& output : builder.graph.outputs) {
    Shape shape = fixed_shape(output).value();
    if (output.scale.size() == 1 && output.zero_point.size() == 1) {
      output = {builder.add("DequantizeLinear", {output.name, builder.scalar(output.scale[0]),
                                                 builder.constant(make_integer_tensor(
                                                     output.type, {}, output.zero_point))})};
    }
    if (shape.empty() || shape[0] != 1) {
      shape.insert(shape.begin(), 1);
      output.name = builder.add("Unsqueeze", {output.name, builder.integers({0})});
    }
    output.shape = to_dimensions(shape);
  }
  reader.graph = std::move(builder.graph);
}

void add_best_class(GraphEditor& builder, const std::string& rows, int64_t classes,
                    bool are_chances) {
  std::string chances = builder.reshape(builder.cast(rows, DataType::F32), {-1, classes});
  if (!are_chances) chances = builder.add("Softmax", {chances});
  const std::string best = builder.add("ArgMax", {chances}, {{"axis", 1}, {"keepdims", 0}});
  builder.add_node({"Cast", {best}, {kSecondClassesName}, {{"to", to_onnx_type(DataType::I32)}}});
  builder.add_node(
      {"ReduceMax", {chances, builder.integers({1})}, {kSecondScoresName}, {{"keepdims", 0}}});
  builder.graph.outputs.push_back({kSecondClassesName, DataType::I32, to_dimensions({1})});
  builder.graph.outputs.push_back({kSecondScoresName, DataType::F32, to_dimensions({1})});
}

FrameInput frame_of_boxes(const Graph& graph) {
  const std::vector<FrameInput> frames = find_frame_inputs(graph);
  const auto boxes = std::ranges::find(graph.outputs, "boxes", &TensorInfo::name);
  if (frames.size() != 1 || boxes == graph.outputs.end() || boxes->type != DataType::F32 ||
      (boxes->shape && (boxes->shape->size() != 2 || boxes->shape->back().size != 4))) {
    fail(ErrorCode::InvalidInput,
         "a second model can follow only one that takes a frame and gives 'boxes' f32 [n, 4], as "
         "--detect or with_detection makes of a network");
  }
  const auto is_seconds = [](const TensorInfo& output) {
    return output.name.starts_with(kSecondPrefix);
  };
  if (std::ranges::any_of(graph.outputs, is_seconds))
    fail(ErrorCode::InvalidInput, "the detector has a second model already");
  if (frames[0].is_batch) position_of(graph.outputs, "frames", "output");
  return frames[0];
}

}  // namespace

Model with_second_preprocessing(const Model& network, const Preprocessing& how) {
  if (has_preprocessing(network)) {
    fail(ErrorCode::InvalidInput,
         "it has its preprocessing already, and takes no mean, std, order or fit");
  }
  if (network.inputs().size() != 1 || (!how.size && !as_image(network.inputs()[0])))
    fail(ErrorCode::InvalidInput, "it must have one input, which is an image of 1 or 3 channels");
  if (!how.mean.empty() || !how.std.empty()) return with_preprocessing(network, how);
  const TensorInfo& input = network.inputs()[0];
  if (input.type != DataType::U8 && input.std.empty()) {
    fail(
        ErrorCode::InvalidInput,
        "input '{}' is {}, so give the mean and the std that scale a picture for it, for example:\n"
        "  --then-mean 0 --then-std 255                                    for 0..1\n"
        "  --then-mean 0.485,0.456,0.406 --then-std 0.229,0.224,0.225      for ImageNet models",
        input.name, to_string(input));
  }
  return with_preprocessing(with_plain_levels(network, input.name), how);
}

Model with_second_model(const Model& detector, const Model& second, const Cropping& cropping) {
  constexpr float kMostMargin = 4;
  if (std::isnan(cropping.margin) || cropping.margin < 0 || cropping.margin > kMostMargin) {
    fail(ErrorCode::InvalidInput, "the margin is {}, but must be from 0 to {}", cropping.margin,
         kMostMargin);
  }
  const Graph& first = ModelAccess::graph(detector);
  const FrameInput frame = frame_of_boxes(first);
  CropReader reader = in_context("the second model", [&] { return as_crop_reader(second); });
  const Graph network = reader.graph;
  give_plain_rows(reader);

  GraphEditor builder(first, "then/");
  Graph& graph = builder.graph;
  const std::string rows = add_group_rows(builder);
  const auto of_rows = [&](const char* list) { return builder.add("Gather", {list, rows}); };
  std::string crops = add_crops(builder, picture_of(first, frame), of_rows("boxes"),
                                frame.is_batch ? of_rows("frames") : "", reader, cropping.margin);
  if (reader.order != order_of(first, frame))
    crops = builder.add("Gather", {crops, builder.integers({2, 1, 0})}, {{"axis", 3}});

  Node call{"Model", {crops}, {}, {}, builder.fresh_name("model")};
  graph.outputs.clear();
  for (size_t i = 0; i < network.outputs.size(); ++i) {
    const TensorInfo& row = reader.graph.outputs[i];
    call.outputs.push_back(std::string(kSecondPrefix) + network.outputs[i].name);
    graph.outputs.push_back({call.outputs.back(), row.type, row.shape});
  }
  inline_graph(graph, reader.graph, call);
  std::vector<std::string> labels = network.labels;
  if (const std::optional<size_t> scores = find_class_scores(network)) {
    const int64_t classes = row_length(network.outputs[*scores]).value();
    add_best_class(builder, call.outputs[*scores], classes,
                   gives_chances(network, network.outputs[*scores]));
    if (!labels.empty()) labels = fit_labels(std::move(labels), classes);
  }
  for (size_t i = 0; i < labels.size(); ++i)
    graph.metadata[second_label_key(static_cast<int64_t>(i))] = labels[i];
  run_in_groups(builder, rows, builder.add("Shape", {"boxes"}, {{"end", 1}}), reader.size);

  // They are declared, since nothing is inferred past the loop.
  for (TensorInfo& output : graph.outputs) output.shape.value()[0] = {std::nullopt, "count"};
  graph.outputs.insert(graph.outputs.begin(), first.outputs.begin(), first.outputs.end());
  return ModelAccess::make(std::move(graph));
}

std::vector<std::string> second_labels(const Model& model) {
  const auto& metadata = ModelAccess::graph(model).metadata;
  std::vector<std::string> labels;
  for (;;) {
    const auto found = metadata.find(second_label_key(std::ssize(labels)));
    if (found == metadata.end()) return labels;
    labels.push_back(found->second);
  }
}

}  // namespace ocellus
