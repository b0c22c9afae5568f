#include "tools/common/stages.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/model/labels.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/model_access.h"

namespace ocellus::cli {
namespace {

Model open_second_model(const ModelArguments& arguments) {
  const SecondArguments& second = arguments.second;
  Model model = import_model(second.path, {arguments.import.weight_folders});
  if (!second.labels.empty()) {
    std::vector<std::string> labels = read_labels(second.labels, std::nullopt);
    model = in_context(second.labels, [&] { return model.with_labels(std::move(labels)); });
  }
  return in_context(second.path, [&] {
    if (!second.shape.empty() && !model.inputs().empty())
      model = model.with_shapes({{model.inputs()[0].name, second.shape}});
    if (!second.preprocessing_file.empty())
      return with_second_preprocessing(model, read_preprocessing(second.preprocessing_file));
    return second.preprocessing ? with_second_preprocessing(model, *second.preprocessing) : model;
  });
}

}  // namespace

bool lacks_boxes_for_second(const Model& model, const ModelArguments& arguments) {
  return !arguments.second.path.empty() &&
         (find_frame_inputs(ModelAccess::graph(model)).empty() ||
          std::ranges::count(model.outputs(), "boxes", &TensorInfo::name) == 0);
}

Model with_stages(Model model, const ModelArguments& arguments) {
  const bool is_plain_flag = arguments.tile == 0 && !arguments.tile_overlap;
  if (arguments.tile && is_detector(model) && !(is_plain_flag && has_tiles(model))) {
    Tiling tiling{.max_boxes = arguments.detection.max_boxes};
    if (*arguments.tile > 0) tiling.side = arguments.tile;
    tiling.overlap = arguments.tile_overlap.value_or(tiling.overlap);
    model = in_context(arguments.path, [&] { return with_tiles(model, tiling); });
  }
  if (arguments.second.path.empty()) return model;
  const Model second = open_second_model(arguments);
  return in_context(arguments.second.path,
                    [&] { return with_second_model(model, second, arguments.second.cropping); });
}

}  // namespace ocellus::cli
