#include "tools/run_model/results.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/base/fail.h"
#include "runtime/import/detectors/detection.h"
#include "tools/common/common.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus::cli {

ResultWriter::ResultWriter(const Model& model, const RunArguments& arguments, OutputFolder& output)
    : model_(model), arguments_(arguments), output_(output), detects_(is_detector(model)) {
  if (arguments.model.labels.empty()) {
    labels_ = model.labels();
  } else if (detects_) {
    labels_ = read_labels(arguments.model.labels, count_detector_classes(model));
  }
  require(!detects_ || arguments.top == 0,
          "--top ranks a classifier's output: for a detector use --max-boxes");
  if (arguments.draw) painter_.emplace(model, arguments.session);
}

std::vector<RankedClass> ResultWriter::rank_classes(const Tensor& output) {
  const size_t classes = count_classes(output.shape());
  if (!arguments_.model.labels.empty() && labels_.size() != classes)
    labels_ = read_labels(arguments_.model.labels, classes);
  const size_t count = std::min<size_t>(arguments_.top > 0 ? arguments_.top : 5, classes);
  std::vector<double> scores = to_doubles(output);
  if (const TensorInfo& info = model_.outputs()[0];
      info.scale.size() == 1 && info.zero_point.size() == 1) {
    for (double& score : scores)
      score = (score - static_cast<double>(info.zero_point[0])) * info.scale[0];
  }
  std::vector<RankedClass> top;
  for (size_t sample = 0; sample < scores.size() / classes; ++sample) {
    const double* row = &scores[sample * classes];
    std::vector<size_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return std::isnan(row[i]) ? -HUGE_VAL : row[i]; });
    for (const size_t i : std::span(order).first(count))
      top.push_back({sample, i, row[i], labels_.size() == classes ? labels_[i] : ""});
  }
  return top;
}

Result ResultWriter::finish(const std::vector<Input>& inputs, const std::vector<Tensor>& outputs,
                            const std::filesystem::path& folder) {
  Result result{.infos = model_.outputs(), .outputs = outputs};
  for (size_t i = 0; i < outputs.size(); ++i) {
    result.infos[i].type = outputs[i].type();
    result.infos[i].shape = to_dimensions(outputs[i].shape());
  }
  if (detects_) {
    result.detections = list_detections(result.infos, outputs, labels_);
  } else if (arguments_.top > 0 || !arguments_.model.labels.empty() || !labels_.empty()) {
    result.top = rank_classes(outputs[0]);
  }
  if (folder.empty()) return result;
  const auto drawn = painter_ ? std::optional(painter_->draw(inputs, result)) : std::nullopt;
  const auto place = [&](const std::string& name) {
    return result.files.emplace_back(output_.prepare(folder / name));
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    write_npy(place(fmt::format("output_{}.npy", i)), outputs[i]);
    if (const auto picture = detects_ ? std::nullopt : as_picture(outputs[i]))
      write_png(place(fmt::format("output_{}.png", i)), *picture);
  }
  if (drawn) write_png(place("drawn.png"), *drawn);
  return result;
}

}  // namespace ocellus::cli
