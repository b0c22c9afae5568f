#include "runtime/media/tiles/tiled_model.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"
#include "runtime/import/frames.h"
#include "runtime/import/image_input.h"
#include "runtime/import/preprocessing.h"
#include "runtime/media/class_maps/recognition.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

/// Each frame that was fitted to a size has that size instead.
Model without_fitting(const Model& model) {
  const Graph& whole = ModelAccess::graph(model);
  Graph graph = whole;
  bool has_changed = false;
  for (const FrameInput& frame : find_frame_inputs(whole)) {
    const Node* fitting = find_fitting(whole, frame);
    if (fitting == nullptr) continue;
    has_changed = true;
    graph.nodes[fitting - whole.nodes.data()] = {
        "Cast", {fitting->inputs[0]}, fitting->outputs, {{"to", to_onnx_type(DataType::F32)}}};
    const Shape size = fitting->integers("size");
    const std::vector<Shape> shapes = plane_shapes(frame.source.format, {size.at(1), size.at(0)});
    for (size_t i = 0; i < frame.planes.size(); ++i) {
      auto& shape = graph.inputs[position_of(graph.inputs, frame.planes[i], "input")].shape;
      for (size_t axis = 1; shape && axis < 3; ++axis) shape->at(axis) = {shapes[i][axis]};
    }
  }
  if (!has_changed) return model;
  for (TensorInfo& output : graph.outputs) output.shape.reset();
  return ModelAccess::make(std::move(graph));
}

std::optional<size_t> row_axis_of_input(const TensorInfo& input) {
  if (!input.shape || input.shape->size() < 3 || input.shape->size() > 4) return std::nullopt;
  if (const std::optional<ImageInput> image = as_image(input)) return image->channels_first ? 2 : 1;
  // The two neighbours whose shorter one is longest. Channels are fewer than a picture's rows.
  constexpr int64_t kFewestRows = 16;
  const auto extent = [&](size_t axis) { return (*input.shape)[axis].size.value_or(INT64_MAX); };
  std::optional<size_t> best;
  int64_t longest = kFewestRows;
  for (size_t axis = input.shape->size() - 3; axis + 1 < input.shape->size(); ++axis) {
    if (std::min(extent(axis), extent(axis + 1)) < longest) continue;
    longest = std::min(extent(axis), extent(axis + 1));
    best = axis;
  }
  return best;
}

/// The last node before `name` that does more than move or convert values. Null if there is none.
const Node* last_arithmetic(const Producers& producers, const std::string& name) {
  const auto found = producers.find(name);
  if (found == producers.end()) return nullptr;
  constexpr std::array<std::string_view, 9> kMoves = {
      "Cast",   "DequantizeLinear", "Identity",  "QuantizeLinear",     "Reshape",
      "Resize", "Transpose",        "Unsqueeze", "ocellus.JoinSamples"};
  const Node* node = found->second;
  return std::ranges::count(kMoves, node->op) > 0 ? last_arithmetic(producers, node->inputs[0])
                                                  : node;
}

/// A mask or a map of depths has one channel for a picture in colour, or ends by choosing classes.
bool gives_picture(const Graph& graph, const Node& fitting) {
  const Shape size = fitting.integers("size");
  const Producers producers = producers_in(graph);
  const bool takes_grey = std::ranges::any_of(
      graph.constants, [](const Constant& each) { return each.name.ends_with(kLumaName); });
  return std::ranges::any_of(graph.outputs, [&](const TensorInfo& output) {
    const std::optional<ImageInput> image = as_image(output);
    if (!image || image->height.value_or(size[0]) * 2 <= size[0] ||
        image->width.value_or(size[1]) * 2 <= size[1])
      return false;
    const Node* last = last_arithmetic(producers, output.name);
    const std::string op = last != nullptr ? last->op : "";
    if (op == "Softmax" || op == "LogSoftmax" || op == "ArgMax") return false;
    return image->channels == 3 || (takes_grey && (op != "Sigmoid" || image->height > size[0]));
  });
}

}  // namespace

TiledModel::TiledModel(const Model& whole) : model(without_fitting(whole)) {
  const std::vector<TensorInfo>& inputs = model.inputs();
  for (const TensorInfo& input : inputs) row_axes.push_back(row_axis_of_input(input));
  for (const FrameInput& frame : find_frame_inputs(ModelAccess::graph(model))) {
    for (const std::string& plane : frame.planes) row_axes[position_of(inputs, plane, "input")] = 1;
    has_pairs = has_pairs || frame.source.format >= PixelFormat::Yuyv;
  }
  while (first < inputs.size() && !row_axes[first]) ++first;
  if (first == inputs.size())
    fail(ErrorCode::InvalidInput, "only a model that takes a picture can be run in tiles");
  for (size_t which = 0; which < size.size(); ++which)
    size[which] = inputs[first].shape.value().at(row_axes[first].value() + which).size;
  for (const TensorInfo& output : model.outputs()) {
    if (!output.shape) continue;
    const auto is_long = [](const Dimension& each) { return each.size.value_or(2) > 1; };
    const std::optional<Shape> shape = fixed_shape(output);
    if (shape ? size[0] && size[1] && row_axis_of(*shape, *size[0], *size[1])
              : std::ranges::count_if(*output.shape, is_long) > 1 && output.shape->size() > 2)
      continue;
    fail(ErrorCode::InvalidInput,
         "output '{}' is {}, which is no picture that tiles could be put together into; only a "
         "detector as --detect makes it, or a model from picture to picture, can be run in tiles",
         output.name, to_string(output));
  }
}

std::optional<size_t> row_axis_of(const Shape& shape, int64_t height, int64_t width) {
  std::optional<size_t> best;
  double least = std::log(1.5);
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    // A small extent is rather a count of channels, unless the picture is as small.
    if (shape[axis] < std::min<int64_t>(height, 5) || shape[axis + 1] < std::min<int64_t>(width, 5))
      continue;
    const double ratio =
        static_cast<double>(shape[axis] * width) / static_cast<double>(shape[axis + 1] * height);
    if (std::abs(std::log(ratio)) > least) continue;
    least = std::abs(std::log(ratio));
    best = axis;
  }
  return best;
}

std::optional<std::string> shrinking_warning(const Model& model, FrameSize frame) {
  const Graph& graph = ModelAccess::graph(model);
  for (const FrameInput& input : find_frame_inputs(graph)) {
    const Node* fitting = find_fitting(graph, input);
    if (fitting == nullptr) continue;
    const Shape size = fitting->integers("size");
    if ((frame.height <= size.at(0) && frame.width <= size.at(1)) ||
        !gives_picture(graph, *fitting) || find_class_map(model))
      continue;
    return fmt::format(
        "the picture is shrunk from {}x{} to the {}x{} that the network takes, and loses its "
        "detail; with --tile the network runs on all of its pixels",
        frame.width, frame.height, size[1], size[0]);
  }
  return std::nullopt;
}

}  // namespace ocellus::media
