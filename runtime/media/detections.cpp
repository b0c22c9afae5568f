#include "runtime/media/detections.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

void add_points(std::vector<Detected>& list, const Tensor& points) {
  const Shape& shape = points.shape();
  require(shape.size() == 3 && shape[0] == std::ssize(list) && shape[2] >= 2,
          "the output points must be [boxes, K, 2 or more], not {}", to_string(shape));
  const std::vector<double> fields = to_doubles(points);
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i)
    list[i / shape[1]].points.emplace_back(fields.begin() + i * shape[2],
                                           fields.begin() + (i + 1) * shape[2]);
}

void add_corners(std::vector<Detected>& list, const Tensor& corners) {
  require(corners.shape() == Shape{std::ssize(list), 4, 2},
          "the output corners must be [boxes, 4, 2], not {}", to_string(corners.shape()));
  const std::vector<double> fields = to_doubles(corners);
  const double* field = fields.data();
  for (Detected& found : list) {
    for (Point& corner : found.corners.emplace()) {
      corner = {field[0], field[1]};
      field += 2;
    }
  }
}

void add_masks(std::vector<Detected>& list, const Tensor& masks) {
  const Shape& shape = masks.shape();
  require(masks.type() == DataType::U8 && shape.size() == 3 && shape[0] == std::ssize(list),
          "the output masks must be u8 [boxes, h, w], not {} {}", name_of(masks.type()),
          to_string(shape));
  for (int64_t i = 0; i < shape[0]; ++i) {
    list[i].mask = {DataType::U8,
                    {TensorAccess::owner(masks), rows_of(masks, i, i + 1).data()},
                    {shape[1], shape[2]}};
  }
}

Category category_of(int64_t index, double score, const std::vector<std::string>& labels) {
  return {index, index >= 0 && index < std::ssize(labels) ? labels[index] : "", score};
}

void add_second(std::vector<Detected>& list, const Model& detector, const Tensor& classes,
                const Tensor& scores) {
  require(classes.size() == list.size() && scores.size() == list.size(),
          "the outputs {} and {} must have a row for each box", kSecondClassesName,
          kSecondScoresName);
  const auto& metadata = ModelAccess::graph(detector).metadata;
  const std::vector<int64_t> numbers = to_integers(classes);
  const std::vector<double> chances = to_doubles(scores);
  for (size_t i = 0; i < list.size(); ++i) {
    const auto label = metadata.find(second_label_key(numbers[i]));
    list[i].second = Category{numbers[i], label != metadata.end() ? label->second : "", chances[i]};
  }
}

}  // namespace

std::vector<Detected> list_detections(const Model& detector, const std::vector<Tensor>& outputs) {
  const std::vector<TensorInfo>& infos = detector.outputs();
  const auto output = [&](std::string_view name) -> const Tensor* {
    const auto found = std::ranges::find(infos, name, &TensorInfo::name);
    return found == infos.end() ? nullptr : &outputs[found - infos.begin()];
  };
  const std::vector<double> boxes = to_doubles(*output("boxes"));
  const std::vector<double> scores = to_doubles(*output("scores"));
  const std::vector<int64_t> classes = to_integers(*output("classes"));
  require(boxes.size() == 4 * scores.size() && classes.size() == scores.size(),
          "the outputs boxes, scores and classes must have a row for each box");
  std::vector<Detected> list;
  for (size_t i = 0; i < scores.size(); ++i) {
    list.push_back({category_of(classes[i], scores[i], detector.labels())});
    std::copy_n(&boxes[4 * i], 4, list[i].box.begin());
  }
  if (const Tensor* points = output("points")) add_points(list, *points);
  if (const Tensor* corners = output("corners")) add_corners(list, *corners);
  if (const Tensor* masks = output("masks")) add_masks(list, *masks);
  if (output(kSecondClassesName) != nullptr && output(kSecondScoresName) != nullptr)
    add_second(list, detector, *output(kSecondClassesName), *output(kSecondScoresName));
  return list;
}

Tensor rows_of(const Tensor& all, int64_t first, int64_t end) {
  Shape shape = all.shape();
  const size_t row_bytes = shape[0] > 0 ? all.bytes().size() / shape[0] : 0;
  shape[0] = end - first;
  return {all.type(), {TensorAccess::owner(all), all.bytes().data() + first * row_bytes}, shape};
}

}  // namespace ocellus::media
