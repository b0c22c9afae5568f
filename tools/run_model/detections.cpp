#include "tools/run_model/detections.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/tensors.h"

namespace ocellus::cli {

std::vector<Detected> list_detections(const std::vector<TensorInfo>& infos,
                                      const std::vector<Tensor>& outputs,
                                      const std::vector<std::string>& labels) {
  const auto output = [&](std::string_view name) -> const Tensor* {
    const auto found = std::ranges::find(infos, name, &TensorInfo::name);
    return found == infos.end() ? nullptr : &outputs[found - infos.begin()];
  };
  const std::vector<double> boxes = to_doubles(*output("boxes"));
  const std::vector<double> scores = to_doubles(*output("scores"));
  const std::vector<int64_t> classes = to_integers(*output("classes"));
  require(boxes.size() == 4 * scores.size() && classes.size() == scores.size(),
          "the outputs boxes, scores and classes must have a row for each box");
  std::vector<Detected> list(scores.size());
  for (size_t i = 0; i < list.size(); ++i) {
    list[i] = {.kind = classes[i], .score = scores[i]};
    if (classes[i] >= 0 && classes[i] < std::ssize(labels)) list[i].label = labels[classes[i]];
    std::copy_n(&boxes[4 * i], 4, list[i].box.begin());
  }
  const Tensor* points = output("points");
  if (points == nullptr) return list;
  const Shape& shape = points->shape();
  require(shape.size() == 3 && shape[0] == std::ssize(list) && shape[2] >= 2,
          "the output points must be [boxes, K, 2 or more], not {}", to_string(shape));
  const std::vector<double> fields = to_doubles(*points);
  for (int64_t i = 0; i < shape[0] * shape[1]; ++i)
    list[i / shape[1]].points.emplace_back(fields.begin() + i * shape[2],
                                           fields.begin() + (i + 1) * shape[2]);
  return list;
}

}  // namespace ocellus::cli
