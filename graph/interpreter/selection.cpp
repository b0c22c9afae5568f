#include <algorithm>
#include <cmath>

#include "graph/interpreter/interpreter.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

using Corners = std::array<float, 4>;

float overlap(const Corners& a, const Corners& b, bool over_smaller_area) {
  const auto area = [](const Corners& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (!(height > 0 && width > 0)) return 0;
  const float common = height * width;
  return common / (over_smaller_area ? std::min(area(a), area(b)) : area(a) + area(b) - common);
}

/// Of two Gaussians, each a centre and two variances, and their covariances.
float oriented_overlap(const Corners& a, float a_covariance, const Corners& b, float b_covariance) {
  const auto determinant = [](float xx, float yy, float xy) {
    return std::max(xx * yy - xy * xy, 0.0F);
  };
  const float x = a[0] - b[0];
  const float y = a[1] - b[1];
  const float xx = a[2] + b[2];
  const float yy = a[3] + b[3];
  const float xy = a_covariance + b_covariance;
  const float joint = determinant(xx, yy, xy);
  if (!(joint > 0)) return 0;
  const float apart = (xx * y * y + yy * x * x - 2 * xy * x * y) / (4 * joint);
  const float spreads = std::sqrt(determinant(a[2], a[3], a_covariance)) *
                        std::sqrt(determinant(b[2], b[3], b_covariance));
  const float bhattacharyya = std::exp(-apart) * 2 * std::sqrt(spreads / joint);
  return 1 - std::sqrt(std::max(1 - bhattacharyya, 0.0F));
}

class Selector {
 public:
  Selector(Interpreter& interpreter, const Selection& selection)
      : candidates_(interpreter.extent(selection.candidates)),
        owners_at_(interpreter.extent(selection.owners_at())),
        over_smaller_area_(selection.over_smaller_area),
        finds_owners_(selection.finds_owners) {
    const auto prepare = [&](const Expr& value, int64_t usual_count) {
      return interpreter.prepare({.extents = {selection.lists, selection.candidates},
                                  .value = value,
                                  .usual_box = Box{{{}, {0, usual_count}}}});
    };
    score_ = prepare(selection.score, selection.candidates.present());
    limit_ = prepare(cast(selection.limit, DataType::I32), 1);
    threshold_ = prepare(cast(selection.overlap_threshold, DataType::F32), 1);
    const Expr listed =
        to_index(from_tile(DataType::I32, {variable(kCandidate, selection.candidates)}),
                 {0, max(selection.candidates - 1, 0)});
    const auto of_listed = [&](const Expr& value) {
      return prepare(substitute(value, {{kCandidate, listed}}),
                     std::min(selection.candidates.present(), kBoxesAtOnce));
    };
    for (size_t end = 0; end < ends_.size(); ++end) ends_[end] = of_listed(selection.box[end]);
    kind_ = of_listed(cast(selection.kind, DataType::I32));
    if (selection.covariance) covariance_ = of_listed(selection.covariance);
  }

  double nanoseconds_for_list() const {
    return (score_->nanoseconds_for_point() + 1) * static_cast<double>(*candidates_);
  }

  /// A candidate wins unless a better one removes it, which must have won unless it is oriented.
  void select(int member, int64_t list, std::int32_t* state) const {
    state[0] = 0;
    if (*candidates_ == 0) return;
    std::int32_t limit = 0;
    float threshold = 0;
    limit_->evaluate(member, {{{list, 1}}}, {&limit});
    threshold_->evaluate(member, {{{list, 1}}}, {&threshold});
    std::vector<Ranked> heap = rank(member, list);
    std::vector<Candidate> rivals;
    std::int32_t& won = state[0];
    while (!heap.empty() && (finds_owners_ || won < limit)) {
      for (const Candidate& next : take_best(member, list, heap)) {
        const auto owner = std::ranges::find_if(rivals, [&](const Candidate& rival) {
          return rival.kind == next.kind && overlap_of(rival, next) > threshold;
        });
        const auto own_rank = static_cast<std::int32_t>(owner - rivals.begin());
        const bool is_free = owner == rivals.end();
        if (is_free && won >= limit) continue;
        if (is_free) state[++won] = next.position;
        if (is_free || covariance_) rivals.push_back(next);
        if (finds_owners_) state[*owners_at_ + next.position] = own_rank;
      }
    }
  }

 private:
  /// How many boxes are evaluated at once. Those of the lower scores are often never needed.
  static constexpr int64_t kBoxesAtOnce = 256;

  /// A score, and minus its position: of equal scores the first is the better.
  using Ranked = std::pair<float, std::int32_t>;
  struct Candidate {
    Corners corners;
    float covariance;
    std::int32_t kind;
    std::int32_t position;
  };

  float overlap_of(const Candidate& a, const Candidate& b) const {
    return covariance_ ? oriented_overlap(a.corners, a.covariance, b.corners, b.covariance)
                       : overlap(a.corners, b.corners, over_smaller_area_);
  }

  std::vector<Ranked> rank(int member, int64_t list) const {
    std::vector<float> scores(*candidates_);
    score_->evaluate(member, {{{list, 1}, {0, *candidates_}}},
                     tile_along(kCandidate, scores.data()));
    std::vector<Ranked> heap;
    for (int i = 0; i < std::ssize(scores); ++i) {
      if (!std::isnan(scores[i])) heap.emplace_back(scores[i], -i);
    }
    std::ranges::make_heap(heap);
    return heap;
  }

  std::vector<Candidate> take_best(int member, int64_t list, std::vector<Ranked>& heap) const {
    std::vector<Candidate> best(std::min<int64_t>(kBoxesAtOnce, std::ssize(heap)));
    for (Candidate& candidate : best) {
      std::ranges::pop_heap(heap);
      candidate.position = -heap.back().second;
      heap.pop_back();
    }
    const Box box = {{{list, 1}, {0, std::ssize(best)}}};
    const auto field = [](void* first) { return Tile{first, {0, sizeof(Candidate) / 4}}; };
    const Tile positions = field(&best[0].position);
    for (size_t end = 0; end < ends_.size(); ++end)
      ends_[end]->evaluate(member, box, field(&best[0].corners[end]), positions);
    kind_->evaluate(member, box, field(&best[0].kind), positions);
    if (covariance_) covariance_->evaluate(member, box, field(&best[0].covariance), positions);
    return best;
  }

  RunExtent candidates_;
  RunExtent owners_at_;
  bool over_smaller_area_;
  bool finds_owners_;
  std::shared_ptr<const Evaluator> score_;
  std::shared_ptr<const Evaluator> limit_;
  std::shared_ptr<const Evaluator> threshold_;
  // Of the candidates whose positions a tile lists.
  std::array<std::shared_ptr<const Evaluator>, 4> ends_;
  std::shared_ptr<const Evaluator> kind_;
  std::shared_ptr<const Evaluator> covariance_;  ///< Of oriented boxes alone.
};

}  // namespace

Step prepare_selection(Interpreter& interpreter, const Selection& selection, TensorId output) {
  return [&interpreter, output, selector = Selector(interpreter, selection),
          lists = interpreter.extent(selection.lists), size = interpreter.extent(selection.size()),
          used = interpreter.extent(selection.scratch_at())] {
    interpreter.team().run_each(
        *lists, selector.nanoseconds_for_list(), [&](int64_t list, int member) {
          std::int32_t* state =
              reinterpret_cast<std::int32_t*>(interpreter.output(output)) + list * *size;
          std::fill_n(state, *used, -1);
          selector.select(member, list, state);
        });
  };
}

}  // namespace ocellus
