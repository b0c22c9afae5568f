#include <algorithm>

#include "graph/interpreter/evaluate.h"

namespace ocellus {
namespace {

using Box = std::array<float, 4>;

float overlap(const Box& a, const Box& b, bool over_smaller_area) {
  const auto area = [](const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (!(height > 0 && width > 0)) return 0;
  const float common = height * width;
  return common / (over_smaller_area ? std::min(area(a), area(b)) : area(a) + area(b) - common);
}

}  // namespace

void evaluate_selection(const Selection& selection, const TensorLookup& lookup,
                        const NewTensor& output) {
  const auto column = [&](const Expr& value) {
    const Tensor table = tabulate(DataType::F32, {selection.candidates}, value, lookup);
    return std::vector<float>(table.values<float>().begin(), table.values<float>().end());
  };
  const std::vector<float> scores = column(selection.score);
  std::vector<Box> boxes(scores.size());
  for (size_t end = 0; end < 4; ++end) {
    const std::vector<float> ends = column(selection.box[end]);
    for (size_t i = 0; i < ends.size(); ++i) boxes[i][end] = ends[i];
  }
  std::vector<int> pending;
  for (int i = 0; i < selection.candidates; ++i) {
    if (scores[i] > selection.score_threshold) pending.push_back(i);
  }
  std::ranges::stable_sort(pending, std::greater(), [&](int i) { return scores[i]; });

  auto* state = output.as<std::int32_t>();
  std::fill_n(state, selection.size(), -1);
  int rank = 0;
  for (; rank < selection.capacity && !pending.empty(); ++rank) {
    const int winner = pending[0];
    state[1 + rank] = winner;
    std::erase_if(pending, [&](int i) {
      const bool is_removed =
          i == winner || overlap(boxes[winner], boxes[i], selection.over_smaller_area) >
                             selection.overlap_threshold;
      if (is_removed) state[selection.owners_at() + i] = rank;
      return is_removed;
    });
  }
  state[0] = rank;
}

}  // namespace ocellus
