#include <ocellus/media/drawing.h>

#include <algorithm>
#include <mutex>

#include "runtime/media/class_maps/recognition.h"
#include "runtime/media/drawing/scene.h"
#include "runtime/media/poses/movenet.h"

namespace ocellus::media {
namespace {

enum class Mark : std::uint8_t { None, Mask, Boxes, Points };

Mark mark_of(const TensorInfo& output) {
  if (output.name.ends_with("boxes")) return Mark::Boxes;
  if (output.name.ends_with("points") || output.name.ends_with("landmarks")) return Mark::Points;
  return output.name.ends_with("mask") ? Mark::Mask : Mark::None;
}

void add_plain_outputs(Scene& scene, const Result& result, Mark mark) {
  for (size_t i = 0; i < std::min(result.outputs.size(), result.infos.size()); ++i) {
    const std::string& name = result.infos[i].name;
    const bool is_in_detections = result.detections && (name == "boxes" || name == "points");
    const bool is_class_map = result.class_map && i == 0 && mark == Mark::Mask;
    if (mark_of(result.infos[i]) != mark || is_in_detections || is_class_map) continue;
    in_context(fmt::format("cannot draw output '{}'", name), [&] {
      if (mark == Mark::Mask) scene.add_plain_mask(result.outputs[i]);
      if (mark == Mark::Boxes) scene.add_plain_boxes(result.outputs[i]);
      if (mark == Mark::Points) scene.add_plain_points(result.outputs[i]);
    });
  }
}

}  // namespace

bool can_draw(const Model& model) {
  const auto is_marked = [](const TensorInfo& output) { return mark_of(output) != Mark::None; };
  return std::ranges::any_of(model.outputs(), is_marked) || gives_poses(model) ||
         find_class_map(model).has_value();
}

struct Painter::State {
  explicit State(const DrawOptions& options) : typesetter(library.get(), options.font) {}

  FreeType library = start_freetype();
  Typesetter typesetter;
  std::mutex turn;
};

Painter::Painter(const DrawOptions& options) : state_(std::make_unique<State>(options)) {}
Painter::Painter(Painter&&) noexcept = default;
Painter& Painter::operator=(Painter&&) noexcept = default;
Painter::~Painter() = default;

Frame Painter::draw(const Result& result) const {
  const std::lock_guard lock(state_->turn);
  Scene scene(result.frame, state_->library.get(), state_->typesetter);
  if (result.class_map) scene.add_class_map(*result.class_map);
  add_plain_outputs(scene, result, Mark::Mask);
  scene.add_zones(result.zones);
  add_plain_outputs(scene, result, Mark::Boxes);
  add_plain_outputs(scene, result, Mark::Points);
  if (result.detections) scene.add_detections(*result.detections);
  for (const LineCount& line : result.lines) scene.add_line(line);
  if (result.detections) {
    for (const Detected& found : *result.detections) scene.add_caption(found, result.zones);
  }
  return scene.finish();
}

}  // namespace ocellus::media
