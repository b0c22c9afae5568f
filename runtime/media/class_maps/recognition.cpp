#include "runtime/media/class_maps/recognition.h"

#include <algorithm>
#include <cmath>

#include "runtime/import/detectors/evidence.h"
#include "runtime/import/frames.h"
#include "runtime/import/image_input.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

using Holds = MapOutput::Holds;

/// Rounding a small map's sides changes its proportions by less than this factor.
constexpr double kMostDistortion = 1.5;

const Node* last_node(const Graph& graph, const std::string& name) {
  const std::vector<const Node*> sources = sources_of(graph, name);
  const Node* node = sources.size() == 1 ? sources[0] : nullptr;
  return node != nullptr && node->op == "Resize" ? last_node(graph, node->inputs[0]) : node;
}

/// How far the sides from `row_axis` on are from the network's proportions, as a logarithm.
/// Infinite if they are not those of a map.
double distortion(const std::vector<Dimension>& shape, size_t row_axis,
                  std::optional<FrameSize> network) {
  const std::optional<int64_t> height = shape[row_axis].size;
  const std::optional<int64_t> width = shape[row_axis + 1].size;
  const bool has_channels = shape.size() == 3 || shape[row_axis == 1 ? 3 : 1].size > 0;
  if (!has_channels || height.value_or(2) < 2 || width.value_or(2) < 2) return INFINITY;
  if (!height || !width) return 0;
  const FrameSize usual = network.value_or(FrameSize{1, 1});
  const auto [less, more] = std::minmax({*height * usual.width, *width * usual.height});
  const double ratio = static_cast<double>(more) / static_cast<double>(less);
  return network && ratio > kMostDistortion ? INFINITY : std::log(ratio);
}

std::optional<MapOutput> as_map(const Model& model, size_t position) {
  const TensorInfo& output = model.outputs()[position];
  if (!output.shape || output.shape->size() < 3 || output.shape->size() > 4) return std::nullopt;
  const std::vector<Dimension>& shape = *output.shape;
  if (shape[0].size.value_or(1) != 1 || shape[0].name == "count") return std::nullopt;
  const std::optional<FrameSize> network = network_size(model);
  const double if_last = distortion(shape, 1, network);
  const double if_first = shape.size() == 4 ? distortion(shape, 2, network) : INFINITY;
  if (std::isinf(std::min(if_first, if_last))) return std::nullopt;
  MapOutput map{.position = position,
                .row_axis = if_first <= if_last ? 2U : 1U,
                .has_doubtful_axes = if_first == if_last};
  const int64_t channels = shape.size() == 4 ? shape[map.row_axis == 1 ? 3 : 1].size.value() : 1;
  if (channels > 1) {
    map.holds = Holds::Scores;
    map.classes = channels;
  } else if (is_float(output.type) || !output.scale.empty()) {
    const std::string op = last_operator(model, map);
    if (op.ends_with("Sigmoid")) map.classes = 2;
    if (op != "ArgMax") map.holds = map.classes ? Holds::Chance : Holds::Levels;
  }
  return map;
}

bool is_named_class_map(const TensorInfo& output) {
  return output.name == kClassMapName || output.name == kAddedClassMapName;
}

}  // namespace

std::optional<FrameSize> network_size(const Model& model) {
  const Graph& graph = ModelAccess::graph(model);
  for (const FrameInput& frame : find_frame_inputs(graph)) {
    if (const Node* fitting = find_fitting(graph, frame)) {
      const Shape size = fitting->integers("size");
      return FrameSize{size.at(1), size.at(0)};
    }
  }
  for (const TensorInfo& input : graph.inputs) {
    const std::optional<ImageInput> image = as_image(input);
    if (image && image->height && image->width) return FrameSize{*image->width, *image->height};
  }
  return std::nullopt;
}

bool takes_image(const Model& model) {
  return !find_frame_inputs(ModelAccess::graph(model)).empty() ||
         std::ranges::any_of(model.inputs(),
                             [](const TensorInfo& input) { return as_image(input).has_value(); });
}

std::optional<MapOutput> find_map_output(const Model& model) {
  const std::vector<TensorInfo>& outputs = model.outputs();
  if (outputs.empty() || !takes_image(model)) return std::nullopt;
  const auto named = std::ranges::find_if(outputs, is_named_class_map);
  return as_map(model, named == outputs.end() ? 0 : named - outputs.begin());
}

std::optional<MapOutput> find_class_map(const Model& model) {
  const std::optional<MapOutput> map = find_map_output(model);
  if (!map || map->holds == Holds::Levels) return std::nullopt;
  const TensorInfo& output = model.outputs()[map->position];
  if (is_named_class_map(output)) return map;
  if (map->holds != Holds::Classes)
    return map->classes == std::ssize(model.labels()) ? map : std::nullopt;
  if (!model.labels().empty()) return map;
  // These are shown in another way.
  const bool is_picture =
      output.shape.value().size() == 4 && (output.type == DataType::U8 || is_float(output.type));
  if (is_picture || output.name.ends_with("mask")) return std::nullopt;
  return last_operator(model, *map) == "ArgMax" ? map : std::nullopt;
}

std::optional<int64_t> count_map_classes(const Model& model, const MapOutput& map) {
  if (map.classes || last_operator(model, map) != "ArgMax") return map.classes;
  const Node& choice = *last_node(ModelAccess::graph(model), model.outputs()[map.position].name);
  const std::vector<Dimension> scores =
      model.with_outputs({choice.inputs[0]}).outputs()[0].shape.value_or(std::vector<Dimension>());
  if (scores.empty()) return std::nullopt;
  return scores.at((choice.integer("axis", 0) + scores.size()) % scores.size()).size;
}

std::string last_operator(const Model& model, const MapOutput& map) {
  const Node* node = last_node(ModelAccess::graph(model), model.outputs()[map.position].name);
  return node != nullptr ? node->op : "";
}

}  // namespace ocellus::media
