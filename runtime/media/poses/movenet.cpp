#include "runtime/media/poses/movenet.h"

#include <algorithm>
#include <cmath>

#include "graph/base/tensors.h"
#include "runtime/media/class_maps/recognition.h"

namespace ocellus::media {
namespace {

/// A person's row has y, x and a confidence for each point. Among several, it goes on with y0, x0,
/// y1, x1 and a score. Places are fractions of the network's image.
constexpr int64_t kPosePoints = 17;
constexpr int64_t kPointFields = 3 * kPosePoints;
constexpr int64_t kPersonFields = kPointFields + 5;
constexpr int64_t kMostPersons = 6;

/// MoveNet always fills its rows, and its confidences are lower than a YOLO's.
constexpr double kLeastPoseScore = 0.2;
constexpr double kLeastPointScore = 0.2;

/// A lone person has the mean of the confidences, and the box around the points that are seen.
void enclose_points(Detected& person) {
  auto& [left, top, right, bottom] = person.box = {INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const std::vector<double>& point : person.points) {
    person.score += point[2] / kPosePoints;
    if (point[2] < kLeastPointScore) continue;
    person.box = {std::min(left, point[0]), std::min(top, point[1]), std::max(right, point[0]),
                  std::max(bottom, point[1])};
  }
}

}  // namespace

bool gives_poses(const Model& model) {
  if (model.outputs().empty()) return false;
  TensorInfo output = model.outputs()[0];
  if (!output.shape || output.shape->empty() ||
      (!is_float(output.type) && output.scale.size() != 1))
    return false;
  output.shape->front().size = output.shape->front().size.value_or(1);
  const std::optional<Shape> shape = fixed_shape(output);
  return (shape == Shape{1, 1, kPosePoints, 3} || shape == Shape{1, kMostPersons, kPersonFields}) &&
         output.shape->front().name != "count" && !output.name.ends_with("points") &&
         !output.name.ends_with("landmarks") && takes_image(model);
}

std::vector<Detected> list_poses(const TensorInfo& info, const Tensor& output,
                                 const std::array<double, 4>& view, FrameSize frame) {
  std::vector<double> fields = to_doubles(output);
  if (!info.scale.empty()) {
    const auto zero = static_cast<double>(info.zero_point.empty() ? 0 : info.zero_point[0]);
    for (double& field : fields) field = (field - zero) * info.scale[0];
  }
  const auto place = [&](const double* pair) {
    return Point{std::clamp(std::lerp(view[0], view[2], pair[1]), 0.0, 1.0 * frame.width),
                 std::clamp(std::lerp(view[1], view[3], pair[0]), 0.0, 1.0 * frame.height)};
  };
  const bool is_alone = std::ssize(fields) == kPointFields;
  std::vector<Detected> persons;
  for (size_t first = 0; first < fields.size(); first += kPersonFields) {
    const double* row = &fields[first];
    Detected person{{.label = "person"}};
    person.least_confidence = kLeastPointScore;
    for (const double* point = row; point < row + kPointFields; point += 3)
      person.points.push_back({place(point).x, place(point).y, point[2]});
    if (is_alone) {
      enclose_points(person);
    } else {
      const Point low = place(row + kPointFields);
      const Point high = place(row + kPointFields + 2);
      person.box = {low.x, low.y, high.x, high.y};
      person.score = row[kPersonFields - 1];
    }
    if (person.score > kLeastPoseScore) persons.push_back(std::move(person));
  }
  std::ranges::stable_sort(persons, std::greater(), &Detected::score);
  return persons;
}

}  // namespace ocellus::media
