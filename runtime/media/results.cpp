#include "runtime/media/results.h"

#include <ocellus/media/predictor.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/media/detections.h"

namespace ocellus::media {
namespace {

/// Whether an output has a row for each of so many `boxes`. Its declared shape decides where it
/// might as well have one for each of the `frames`.
bool is_list_of_boxes(const TensorInfo& declared, const Tensor& output, int64_t boxes,
                      int64_t frames) {
  if (output.shape().empty() || output.shape()[0] != boxes) return false;
  return boxes != frames || !declared.shape || declared.shape->front().name == "count";
}

Tensor chosen_rows(const Tensor& all, const std::vector<int64_t>& rows) {
  Shape shape = all.shape();
  shape[0] = std::ssize(rows);
  const NewTensor chosen = allocate(all.type(), shape);
  std::byte* place = chosen.data;
  for (const int64_t row : rows)
    place = std::ranges::copy(rows_of(all, row, row + 1).bytes(), place).out;
  return chosen.tensor;
}

std::optional<size_t> place_of_frames(const Model& model) {
  const auto found = std::ranges::find(model.outputs(), "frames", &TensorInfo::name);
  if (found == model.outputs().end()) return std::nullopt;
  return found - model.outputs().begin();
}

}  // namespace

Result make_result(const Model& model, std::vector<Tensor> outputs, Tier tier) {
  Result result{.tier = tier, .infos = model.outputs(), .outputs = std::move(outputs)};
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    result.infos[i].type = result.outputs[i].type();
    result.infos[i].shape = to_dimensions(result.outputs[i].shape());
  }
  if (is_detector(model)) result.detections = list_detections(model, result.outputs);
  return result;
}

std::vector<Result> share_results(const Model& model, const std::vector<Tensor>& outputs, Tier tier,
                                  int64_t count) {
  const std::optional<size_t> place = place_of_frames(model);
  const Shape frames = place && count > 1 ? to_integers(outputs[*place]) : Shape();
  require(std::ranges::is_sorted(frames), "the output 'frames' must be in order");
  std::vector<Result> results;
  for (int64_t frame = 0; frame < count; ++frame) {
    const auto own = std::ranges::equal_range(frames, frame);
    std::vector<Tensor> share = outputs;
    for (size_t i = 0; count > 1 && i < share.size(); ++i) {
      const TensorInfo& info = model.outputs()[i];
      const Tensor& all = outputs[i];
      const bool is_list = place && is_list_of_boxes(info, all, std::ssize(frames), count);
      require(is_list || (!all.shape().empty() && all.shape()[0] == count),
              "output '{}' is {}, which has no row for each of {} frames, nor for each element of "
              "an output 'frames'",
              info.name, to_string(all.shape()), count);
      share[i] = is_list ? rows_of(all, own.begin() - frames.begin(), own.end() - frames.begin())
                         : rows_of(all, frame, frame + 1);
    }
    Result& result = results.emplace_back(make_result(model, std::move(share), tier));
    // A frame's place in a batch means nothing to the caller.
    if (place && result.detections) {
      result.outputs.erase(result.outputs.begin() + static_cast<int64_t>(*place));
      result.infos.erase(result.infos.begin() + static_cast<int64_t>(*place));
    }
  }
  return results;
}

std::vector<std::vector<Category>> rank_rows(const TensorInfo& info, const Tensor& output,
                                             size_t classes, const std::vector<std::string>& labels,
                                             size_t count) {
  std::vector<double> scores = to_doubles(output);
  if (info.scale.size() == 1 && info.zero_point.size() == 1) {
    for (double& score : scores)
      score = (score - static_cast<double>(info.zero_point[0])) * info.scale[0];
  }
  std::vector<std::vector<Category>> rows(scores.size() / classes);
  for (size_t sample = 0; sample < rows.size(); ++sample) {
    const double* row = &scores[sample * classes];
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    const std::span best = std::span(order).first(std::min(count, classes));
    std::ranges::partial_sort(order, order.begin() + std::ssize(best), {}, [&](int64_t i) {
      return std::pair(std::isnan(row[i]) ? HUGE_VAL : -row[i], i);
    });
    for (const int64_t i : best)
      rows[sample].push_back({i, labels.size() == classes ? labels[i] : "", row[i]});
  }
  return rows;
}

std::vector<Category> top_classes(const Result& result, const std::vector<std::string>& labels,
                                  size_t count) {
  if (!result.error.empty()) throw Error(ErrorCode::InvalidInput, result.error);
  const Tensor& output = result.outputs.at(0);
  const size_t classes = output.size();
  if (result.detections || classes == 0 || std::ranges::count(output.shape(), classes) == 0) {
    fail(ErrorCode::InvalidInput, "the model is no classifier: its first output is {}",
         to_string(output.shape()));
  }
  if (!labels.empty() && labels.size() != classes) {
    fail(ErrorCode::InvalidInput, "there are {} labels, but the model has {} classes",
         labels.size(), classes);
  }
  return rank_rows(result.infos.at(0), output, classes, labels, count)[0];
}

void keep_tracked(const Model& model, Result& result) {
  std::vector<Detected>& detections = result.detections.value();
  const int64_t boxes = std::ssize(detections);
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < boxes; ++i) {
    if (detections[i].track) rows.push_back(i);
  }
  if (std::ssize(rows) == boxes) return;
  std::erase_if(detections, [](const Detected& found) { return !found.track; });
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const auto declared =
        std::ranges::find(model.outputs(), result.infos[i].name, &TensorInfo::name);
    if (!is_list_of_boxes(*declared, result.outputs[i], boxes, 1)) continue;
    result.outputs[i] = chosen_rows(result.outputs[i], rows);
    result.infos[i].shape = to_dimensions(result.outputs[i].shape());
  }
}

}  // namespace ocellus::media
