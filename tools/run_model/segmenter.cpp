#include "tools/run_model/segmenter.h"

#include <ocellus/media/drawing.h>

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/import/image_input.h"
#include "runtime/media/class_maps/recognition.h"
#include "runtime/media/class_maps/reduction.h"
#include "tools/common/common.h"

namespace ocellus::cli {
namespace {

using Holds = media::MapOutput::Holds;

/// For a map of which only its shape is known. Whichever way it is taken, that is said if the
/// result would show it.
bool draws_as_classes(const Model& model, const media::MapOutput& map,
                      const RunArguments& arguments, bool writes_one_picture) {
  if ((arguments.output.empty() && !arguments.draw) || media::can_draw(model)) return false;
  const TensorInfo& output = model.outputs()[map.position];
  const std::string what = fmt::format("output '{}' is {}", output.name, to_string(output));
  const auto is_picture = [](const TensorInfo& each) {
    const bool is_bytes = each.type == DataType::U8;
    return (as_image(each) && (is_bytes || is_float(each.type))) ||
           (is_bytes && each.shape && each.shape->size() == 4 && each.shape->back().size == 4);
  };
  const bool shows_picture = writes_one_picture ? std::ranges::any_of(model.outputs(), is_picture)
                                                : !arguments.draw && is_picture(output);
  if (shows_picture) {
    const std::string op = media::last_operator(model, map);
    if (is_picture(output) && (op.ends_with("Softmax") || op == "ArgMax")) {
      log_warning(fmt::format(
          "{}, and is written as a picture: for a map of its classes, give --labels or --class-map",
          what));
    }
    return false;
  }
  if (!arguments.draw && !writes_one_picture) return false;
  require(!is_picture(output) || media::last_operator(model, map) == "ArgMax",
          "{}, which may be a picture or a class map: for a class map, give --labels or "
          "--class-map; for a picture, leave out --draw",
          what);
  log_warning(fmt::format(
      "{}, and is taken for {}: --labels or --class-map confirms that", what,
      map.classes ? fmt::format("the scores of {} classes", *map.classes) : "each pixel's class"));
  return true;
}

/// Training gives a segmenter further heads of the same shape, such as torchvision's `aux`.
Model without_auxiliary_heads(const Model& model, const RunArguments& arguments) {
  const std::vector<TensorInfo>& outputs = model.outputs();
  std::vector<std::string> names = {outputs[0].name};
  for (const TensorInfo& output : std::span(outputs).subspan(1)) {
    if (!output.name.starts_with("aux") || to_string(output) != to_string(outputs[0]) ||
        std::ranges::count(arguments.model.tensors, output.name) > 0)
      names.push_back(output.name);
  }
  return names.size() == outputs.size() ? model : model.with_outputs(names);
}

}  // namespace

Model fit_segmenter(const Model& model, const RunArguments& arguments, bool writes_arrays,
                    bool writes_one_picture) {
  const ModelArguments& flags = arguments.model;
  if (flags.class_map) return with_map_flags(model, flags);
  const std::optional<media::MapOutput> map = media::find_map_output(model);
  if (!map || map->holds == Holds::Levels || arguments.top > 0) return model;
  // It is timed and compiled as a Session would run it, unless a flag asks for the map.
  const bool is_asked = !flags.labels.empty() || arguments.draw || writes_one_picture;
  if (!is_asked && (arguments.info || arguments.takes_random_inputs())) return model;
  const Model labelled = with_map_flags(model, flags);
  if (!media::find_class_map(labelled) &&
      !draws_as_classes(labelled, *map, arguments, writes_one_picture))
    return model;
  return in_context(flags.path, [&] {
    const bool is_whole = map->holds == Holds::Classes && media::find_class_map(labelled);
    return writes_arrays || is_whole
               ? media::with_added_class_map(labelled)
               : media::with_class_map(without_auxiliary_heads(labelled, arguments));
  });
}

}  // namespace ocellus::cli
