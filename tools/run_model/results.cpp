#include "tools/run_model/results.h"

#include <ocellus/media/class_map.h>

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/model/labels.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/media/class_maps/recognition.h"
#include "runtime/media/results.h"
#include "runtime/media/tiles/tiled_model.h"
#include "runtime/model_access.h"
#include "tools/common/common.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus::cli {

ResultWriter::ResultWriter(const Model& model, const RunArguments& arguments, OutputFolder& output)
    : model_(model),
      arguments_(arguments),
      output_(output),
      may_shrink_(!arguments.model.tile && !arguments.takes_random_inputs() && !is_detector(model)),
      map_(media::find_class_map(model)) {
  if (arguments.model.labels.empty()) labels_ = model.labels();
  require(!is_detector(model) || arguments.table.empty(),
          "--table lists a classifier's classes: for a detector use --coco");
  require(!is_detector(model) || arguments.top == 0,
          "--top ranks a classifier's output: for a detector use --max-boxes");
  if (!arguments.draw && output.file().empty()) return;
  require(!find_frame_inputs(ModelAccess::graph(model)).empty() || !media::can_draw(model),
          "--draw needs an input that is a picture or a frame");
  require(!output.file().empty() || media::can_draw(model),
          "--draw needs a detector, a segmenter, MoveNet, or an output whose name ends in boxes, "
          "points, landmarks or mask");
  presenter_.emplace(model, arguments.stream.drawing);
}

std::vector<RankedClass> ResultWriter::rank_classes(const Tensor& output) {
  const size_t classes = count_classes(output.shape());
  if (!arguments_.model.labels.empty() && labels_.size() != classes)
    labels_ = read_labels(arguments_.model.labels, classes);
  const auto rows = media::rank_rows(model_.outputs()[0], output, classes, labels_,
                                     arguments_.top > 0 ? arguments_.top : 5);
  std::vector<RankedClass> top;
  for (size_t sample = 0; sample < rows.size(); ++sample) {
    for (const auto& [index, label, score] : rows[sample])
      top.push_back({sample, static_cast<size_t>(index), score, label});
  }
  return top;
}

void ResultWriter::warn_of_shrinking(const media::Frame& frame) {
  if (!may_shrink_ || frame.planes.empty() ||
      std::exchange(last_size_, frame.size()) == frame.size())
    return;
  if (const auto warning = media::shrinking_warning(model_, frame.size())) {
    log_warning(*warning);
    may_shrink_ = false;
  }
}

Answer ResultWriter::answer(media::Result result) {
  Answer answer{std::move(result)};
  warn_of_shrinking(answer.frame);
  const bool ranks = arguments_.top > 0 || !arguments_.model.labels.empty() || !labels_.empty();
  if (arguments_.top > 0 || (ranks && !map_ && !is_detector(model_)))
    answer.top = rank_classes(answer.outputs[0]);
  return answer;
}

void ResultWriter::write(Answer& answer, const std::filesystem::path& folder,
                         const WantedFiles& wanted) {
  // First, since it may be refused.
  const auto drawn = wanted.drawing ? std::optional(presenter_.value().show(answer)) : std::nullopt;
  const auto place = [&](const std::string& name) {
    return answer.files.emplace_back(output_.prepare(folder / name).string());
  };
  for (size_t i = 0; i < answer.outputs.size(); ++i) {
    if (wanted.arrays) write_npy(place(fmt::format("output_{}.npy", i)), answer.outputs[i]);
    if (!wanted.pictures || answer.detections) continue;
    // An added map stands for the first output.
    if (answer.class_map &&
        i == (map_.value().position < answer.outputs.size() ? map_->position : 0)) {
      media::write_class_map(place(fmt::format("output_{}.png", i)), *answer.class_map);
    } else if (const auto picture = media::as_picture(answer.outputs[i]))
      write_png(place(fmt::format("output_{}.png", i)), *picture);
  }
  if (drawn) media::write_picture(place("drawn.png"), *drawn);
}

void ResultWriter::show(Answer& answer, const std::filesystem::path& file) {
  const media::Frame shown = presenter_.value().show(answer);
  media::write_picture(answer.files.emplace_back(output_.prepare(file).string()), shown);
}

}  // namespace ocellus::cli
