#include "runtime/media/output_reader.h"

#include <algorithm>

#include "graph/lower/lower.h"
#include "runtime/import/frames.h"
#include "runtime/media/class_maps/cells.h"
#include "runtime/media/class_maps/reduction.h"
#include "runtime/media/poses/movenet.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

std::array<double, 4> whole_view(FrameSize frame) {
  return {0, 0, static_cast<double>(frame.width), static_cast<double>(frame.height)};
}

}  // namespace

Model ready_for_reading(const Model& model) {
  return find_class_map(model) ? with_added_class_map(model) : model;
}

OutputReader::OutputReader(Model model, const std::string& input, bool is_tiled)
    : model_(std::move(model)), map_(find_class_map(model_)), gives_poses_(gives_poses(model_)) {
  if (map_ && map_->holds != MapOutput::Holds::Classes) map_.reset();
  if (is_tiled || (!map_ && !gives_poses_)) return;
  const Graph& graph = ModelAccess::graph(model_);
  for (const FrameInput& frame : find_frame_inputs(graph)) {
    if (!input.empty() && frame.name != input) continue;
    if (const Node* fitting = find_fitting(graph, frame))
      fit_box_ = *producers_in(graph).at(fitting->inputs[1]);
    break;
  }
}

std::array<double, 4> OutputReader::view_of(FrameSize frame) const {
  if (!fit_box_) return whole_view(frame);
  const std::lock_guard lock(mutex_);
  if (frame == last_size_) return last_view_;
  // The model's own node gives it, from a frame of that size without channels.
  Node fit = *fit_box_;
  fit.outputs.resize(1);
  const std::vector<double> view = to_doubles(evaluate_constant_graph(
      {.outputs = {{fit.outputs[0]}},
       .constants = {{fit.inputs[0],
                      allocate(DataType::U8, {1, frame.height, frame.width, 0}).tensor}},
       .nodes = {fit}})[0]);
  const auto [left, top, width, height] = whole_view(frame);
  last_size_ = frame;
  return last_view_ = {view[1] * width, view[0] * height, view[3] * width, view[2] * height};
}

void OutputReader::add_class_map(Result& result, const MapOutput& map) const {
  const TensorInfo& declared = model_.outputs()[map.position];
  const Tensor classes = result.outputs.at(map.position);
  if (declared.name == kAddedClassMapName) {
    result.outputs.erase(result.outputs.begin() + static_cast<int64_t>(map.position));
    result.infos.erase(result.infos.begin() + static_cast<int64_t>(map.position));
  }
  if (classes.size() == 0 || classes.shape().at(0) != 1) return;
  const FrameSize sides = {classes.shape().at(map.row_axis + 1), classes.shape().at(map.row_axis)};
  const FrameSize frame = result.frame.planes.empty() ? sides : result.frame.size();
  // A description may have taken the map back to the frame itself.
  const bool spans_frame = !declared.shape.value()[map.row_axis].size && sides == frame;
  result.class_map = make_class_map(
      classes, sides, spans_frame ? whole_view(frame) : view_of(frame), frame, model_.labels());
}

void OutputReader::add_to(Result& result) const {
  if (map_) add_class_map(result, *map_);
  if (!gives_poses_ || result.frame.planes.empty() || result.outputs.at(0).shape().at(0) != 1)
    return;
  const FrameSize frame = result.frame.size();
  result.detections = list_poses(result.infos[0], result.outputs[0], view_of(frame), frame);
}

}  // namespace ocellus::media
