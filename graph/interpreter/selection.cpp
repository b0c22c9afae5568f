#include <algorithm>
#include <cmath>

#include "graph/interpreter/evaluate.h"
#include "graph/primitives/rewrite.h"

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

void select_in_list(const Selection& selection, int64_t list, const TensorLookup& lookup,
                    std::int32_t* state) {
  const int64_t candidates = selection.candidates.fixed();
  const auto table = [&](DataType type, const Shape& shape, const Expr& value) {
    return tabulate(
        type, shape,
        substitute(value, {{kList, index(list)}, {kCandidate, variable(0, candidates)}}), lookup);
  };
  const auto column = [&](const Expr& value) {
    const Tensor all = table(DataType::F32, {candidates}, value);
    return std::vector<float>(all.values<float>().begin(), all.values<float>().end());
  };
  const std::vector<float> scores = column(selection.score);
  std::vector<Box> boxes(scores.size());
  for (size_t end = 0; end < 4; ++end) {
    const std::vector<float> ends = column(selection.box[end]);
    for (size_t i = 0; i < ends.size(); ++i) boxes[i][end] = ends[i];
  }
  const std::vector<int64_t> kinds =
      to_integers(table(DataType::I32, {candidates}, selection.kind));
  const int64_t limit = table(DataType::I64, {}, selection.limit).values<int64_t>()[0];
  const float threshold = table(DataType::F32, {}, selection.overlap_threshold).values<float>()[0];

  std::vector<int> pending;
  for (int i = 0; i < candidates; ++i) {
    if (!std::isnan(scores[i])) pending.push_back(i);
  }
  std::ranges::stable_sort(pending, std::greater(), [&](int i) { return scores[i]; });
  std::int32_t* owners = state + selection.owners_at().present();
  int rank = 0;
  for (; rank < limit && !pending.empty(); ++rank) {
    const int winner = pending[0];
    state[1 + rank] = winner;
    std::erase_if(pending, [&](int i) {
      const bool is_removed = i == winner || (kinds[i] == kinds[winner] &&
                                              overlap(boxes[winner], boxes[i],
                                                      selection.over_smaller_area) > threshold);
      if (is_removed && selection.finds_owners) owners[i] = rank;
      return is_removed;
    });
  }
  state[0] = rank;
}

}  // namespace

void evaluate_selection(const Selection& selection, const TensorLookup& lookup,
                        const NewTensor& output) {
  std::fill_n(output.as<std::int32_t>(), output.tensor.size(), -1);
  for (int64_t list = 0; list < selection.lists; ++list)
    select_in_list(selection, list, lookup,
                   output.as<std::int32_t>() + list * selection.size().present());
}

}  // namespace ocellus
