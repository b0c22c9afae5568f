#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "graph/interpreter/interpreter.h"
#include "graph/primitives/order.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A quicksort, since an evaluator compares a whole part with its pivot nearly as fast as one pair.
/// `goes_first` says whether each position in a tile goes before the pivot, which is kRival.
void sort_list(const Evaluator& goes_first, int member, int64_t list, int64_t keep,
               std::span<std::int32_t> order) {
  std::vector<std::uint8_t> verdicts(order.size());
  std::minstd_rand pivots;  // No two positions are equal, so they do not change the result.
  std::vector<std::span<std::int32_t>> pending = {order};
  while (!pending.empty()) {
    const std::span<std::int32_t> part = pending.back();
    pending.pop_back();
    if (part.size() < 2 || part.data() - order.data() >= keep) continue;
    std::swap(part[pivots() % part.size()], part.back());
    const int64_t others = std::ssize(part) - 1;
    goes_first.evaluate(member, {{{list, 1}, {0, others}, {part.back(), 1}}},
                        tile_along(kCandidate, verdicts.data()),
                        tile_along(kCandidate, part.data()));
    size_t middle = 0;
    for (int64_t i = 0; i < others; ++i) {
      // Without a branch, which could not be predicted.
      std::swap(part[middle], part[i]);
      middle += verdicts[i];
    }
    std::swap(part[middle], part.back());
    pending.insert(pending.end(), {part.first(middle), part.subspan(middle + 1)});
  }
}

/// An f32 of kList and kCandidate that alone decides the order, as in a TopK.
struct SortKey {
  Expr value;
  bool descends = false;
};

std::optional<SortKey> find_key(const Sort& sort) {
  for (const Expr& less : find_all(sort.precedes, Op::Less)) {
    const Expr& low = less.operand(0);
    const Expr& high = less.operand(1);
    if (low->is_index || low->type != DataType::F32 || sort.precedes != ascends(low, high))
      continue;
    const bool descends = low->depends_on(kRival);
    const Expr& own = descends ? high : low;
    if (!own->depends_on(kRival) &&
        substitute(own, {{kCandidate, variable(kRival, sort.length)}}) == (descends ? low : high))
      return SortKey{own, descends};
  }
  return std::nullopt;
}

/// Unsigned numbers that ascend as the floats do. Both zeros are equal, and so are all NaNs.
std::uint32_t rank_of(float key) {
  const auto bits = std::bit_cast<std::int32_t>(key + 0.0F);
  return std::isnan(key) ? UINT32_MAX : static_cast<std::uint32_t>(bits ^ (bits >> 31 | INT32_MIN));
}

/// Each of `best` is a rank above a position. When they are twice as many as are wanted, the worse
/// half goes, and its first bounds all later ones. So most keys cost one comparison.
void pick_first(std::span<const float> keys, bool descends, std::span<std::int32_t> positions,
                std::vector<std::uint64_t>& best) {
  const int64_t keep = std::ssize(positions);
  const std::uint32_t flip = descends ? UINT32_MAX : 0;
  std::uint64_t bound = UINT64_MAX;
  const auto drop_worse = [&] {
    std::ranges::nth_element(best, best.begin() + keep - 1);
    best.resize(keep);
    bound = best.back();
  };
  best.clear();
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::uint64_t entry = std::uint64_t{rank_of(keys[i]) ^ flip} << 32U | i;
    if (entry > bound) continue;
    best.push_back(entry);
    if (std::ssize(best) == 2 * keep) drop_worse();
  }
  drop_worse();
  std::ranges::sort(best);
  std::ranges::transform(best, positions.begin(),
                         [](std::uint64_t entry) { return static_cast<std::int32_t>(entry); });
}

Step prepare_sort_by_key(Interpreter& interpreter, const Sort& sort, const SortKey& key,
                         TensorId output) {
  return [&interpreter, output, descends = key.descends,
          evaluator =
              interpreter.prepare({.extents = {sort.lists, sort.length}, .value = key.value}),
          lists = interpreter.extent(sort.lists), length = interpreter.extent(sort.length),
          keep = interpreter.extent(sort.keep)] {
    constexpr int64_t kKeysAtOnce = 4096;
    constexpr double kNanosecondsForKey = 2;
    if (*keep <= 0 || *length <= 0) return;
    const int64_t in_task = ceil_div(kKeysAtOnce, *length);
    auto* const positions = reinterpret_cast<std::int32_t*>(interpreter.output(output));
    const auto sort_some = [&](int64_t task, int member) {
      const int64_t first = task * in_task;
      const int64_t count = std::min(in_task, *lists - first);
      std::vector<float> keys(count * *length);
      evaluator->evaluate(member, {{{first, count}, {0, *length}}}, {keys.data(), {*length, 1}});
      std::vector<std::uint64_t> best;
      for (int64_t i = 0; i < count; ++i) {
        pick_first(std::span(keys).subspan(i * *length, *length), descends,
                   std::span(positions + (first + i) * *keep, std::min(*keep, *length)), best);
      }
    };
    interpreter.team().run_each(ceil_div(*lists, in_task),
                                kNanosecondsForKey * static_cast<double>(in_task * *length),
                                sort_some);
  };
}

}  // namespace

Step prepare_sort(Interpreter& interpreter, const Sort& sort, TensorId output) {
  if (const auto key = find_key(sort)) return prepare_sort_by_key(interpreter, sort, *key, output);
  const Expr pivot = variable(kRival, sort.length);
  const Expr other = to_index(from_tile(DataType::I32, {variable(kCandidate, sort.length)}),
                              {0, max(sort.length - 1, 0)});
  const auto precedes = [&](const Expr& a, const Expr& b) {
    return substitute(sort.precedes, {{kCandidate, a}, {kRival, b}});
  };
  const std::shared_ptr<const Evaluator> goes_first = interpreter.prepare(
      {.extents = {sort.lists, sort.length, sort.length},
       .value = precedes(other, pivot) | ((other < pivot) & ~precedes(pivot, other)),
       .usual_box = Box{{{}, {0, typical(sort.length)}}}});
  return [=, &interpreter, lists = interpreter.extent(sort.lists),
          length = interpreter.extent(sort.length), keep = interpreter.extent(sort.keep)] {
    constexpr double kNanosecondsForElement = 10;
    interpreter.team().run_each(
        *lists, kNanosecondsForElement * static_cast<double>(*length),
        [&](int64_t list, int member) {
          std::vector<std::int32_t> order(*length);
          std::iota(order.begin(), order.end(), 0);
          sort_list(*goes_first, member, list, *keep, order);
          std::copy_n(order.begin(), *keep,
                      reinterpret_cast<std::int32_t*>(interpreter.output(output)) + list * *keep);
        });
  };
}

}  // namespace ocellus
