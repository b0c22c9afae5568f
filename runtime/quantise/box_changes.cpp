#include "runtime/quantise/box_changes.h"

#include <algorithm>
#include <cmath>

#include "graph/base/tensors.h"

namespace ocellus {
namespace {

constexpr double kKeptOverlap = 0.5;
/// A score that is within this of the threshold falls below it at any small change.
constexpr double kMarginalScore = 0.1;

struct ComparedBox {
  std::array<double, 4> corners{};
  double score = 0;
  /// Only boxes of one class, and of one frame of a batch, are compared.
  std::array<double, 2> group{};
  bool is_kept = false;
};

/// `names` are those of the boxes, of the scores, and of what tells groups apart.
std::vector<ComparedBox> boxes_to_compare(const Outputs& outputs,
                                          const std::vector<std::string>& names) {
  std::vector<std::vector<double>> columns;
  for (const std::string& name : names) columns.push_back(to_doubles(outputs[name]));
  std::vector<ComparedBox> boxes(std::min(columns[0].size() / 4, columns[1].size()));
  for (size_t i = 0; i < boxes.size(); ++i) {
    std::copy_n(&columns[0][4 * i], 4, boxes[i].corners.begin());
    boxes[i].score = columns[1][i];
    for (size_t part = 2; part < columns.size(); ++part)
      if (i < columns[part].size()) boxes[i].group[part - 2] = columns[part][i];
  }
  return boxes;
}

double overlap_of_corners(const std::array<double, 4>& a, const std::array<double, 4>& b) {
  // Boxes that the frame has clipped to nothing have no area to share.
  if (a == b) return 1;
  const double both = std::max(std::min(a[2], b[2]) - std::max(a[0], b[0]), 0.0) *
                      std::max(std::min(a[3], b[3]) - std::max(a[1], b[1]), 0.0);
  const double areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
  return both > 0 ? both / (areas - both) : 0;
}

/// 0 if it has none, or if each run gives it.
double score_threshold_of(const Graph& graph, const Node& selection) {
  constexpr size_t kThresholdInput = 4;
  if (selection.inputs.size() > kThresholdInput) {
    const auto constant =
        std::ranges::find(graph.constants, selection.inputs[kThresholdInput], &Constant::name);
    if (constant != graph.constants.end()) return to_doubles(constant->tensor).at(0);
  }
  return selection.real("score_threshold", 0);
}

}  // namespace

std::optional<BoxComparison> BoxComparison::of(const Graph& graph) {
  const auto selection = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(),
                                      [](const Node& node) { return node.op == "SelectBoxes"; });
  BoxComparison comparison;
  std::vector<std::string>& outputs = comparison.outputs_;
  for (const char* name : {"boxes", "scores", "classes", "frames"})
    if (std::ranges::count(graph.outputs, name, &TensorInfo::name) > 0) outputs.emplace_back(name);
  if (selection == graph.nodes.rend() || outputs.size() < 2 || outputs[1] != "scores")
    return std::nullopt;
  comparison.threshold_ = score_threshold_of(graph, *selection);
  return comparison;
}

void BoxComparison::add(const Outputs& actual, const Outputs& expected) {
  std::vector<ComparedBox> found = boxes_to_compare(actual, outputs_);
  const auto is_marginal = [&](const ComparedBox& box) {
    return box.score < threshold_ + kMarginalScore;
  };
  // The best box chooses first, as in COCO's scoring.
  for (const ComparedBox& wanted : boxes_to_compare(expected, outputs_)) {
    ComparedBox* best = nullptr;
    double most = kKeptOverlap;
    for (ComparedBox& box : found) {
      if (box.is_kept || box.group != wanted.group) continue;
      const double overlap = overlap_of_corners(box.corners, wanted.corners);
      if (best ? overlap <= most : overlap < most) continue;
      best = &box;
      most = overlap;
    }
    if (!best) {
      ++sums_.lost;
      sums_.marginal += is_marginal(wanted);
      continue;
    }
    best->is_kept = true;
    ++sums_.kept;
    sums_.overlap += most;
    sums_.score_change += std::abs(best->score - wanted.score);
  }
  for (const ComparedBox& box : found) {
    sums_.added += !box.is_kept;
    sums_.marginal += !box.is_kept && is_marginal(box);
  }
}

BoxChanges BoxComparison::changes() const {
  BoxChanges changes = sums_;
  const auto kept = static_cast<double>(std::max<int64_t>(changes.kept, 1));
  changes.overlap /= kept;
  changes.score_change /= kept;
  return changes;
}

}  // namespace ocellus
