#include <algorithm>
#include <numeric>

#include "graph/interpreter/evaluate.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A quicksort, since the interpreter compares a whole part with its pivot as fast as one pair.
void sort_list(const Sort& sort, int64_t list, const TensorLookup& lookup,
               std::span<std::int32_t> order) {
  constexpr TensorId kPart = -1;
  const auto precedes = [&](const Expr& a, const Expr& b) {
    return substitute(sort.precedes, {{kList, index(list)}, {kCandidate, a}, {kRival, b}});
  };
  std::vector<std::span<std::int32_t>> pending = {order};
  while (!pending.empty()) {
    const std::span<std::int32_t> part = pending.back();
    pending.pop_back();
    if (part.size() < 2 || part.data() - order.data() >= sort.keep.fixed()) continue;
    std::swap(part[part.size() / 2], part.back());
    const Expr pivot = index(part.back());
    const Shape others = {std::ssize(part) - 1};
    const Tensor positions = borrow(TensorView(part.data(), others));
    const Expr other =
        to_index(load(kPart, DataType::I32, {variable(0, others[0])}), {0, order.size() - 1});
    const Tensor goes_first = tabulate(
        DataType::Bool, others,
        precedes(other, pivot) | ((other < pivot) & ~precedes(pivot, other)),
        [&](TensorId id) -> const Tensor& { return id == kPart ? positions : lookup(id); });
    size_t middle = 0;
    for (size_t i = 0; i < goes_first.size(); ++i) {
      if (goes_first.values<bool>()[i]) std::swap(part[middle++], part[i]);
    }
    std::swap(part[middle], part.back());
    pending.insert(pending.end(), {part.first(middle), part.subspan(middle + 1)});
  }
}

}  // namespace

void evaluate_sort(const Sort& sort, const TensorLookup& lookup, const NewTensor& output) {
  const int64_t keep = sort.keep.fixed();
  std::vector<std::int32_t> order(sort.length.fixed());
  for (int64_t list = 0; list < sort.lists.fixed(); ++list) {
    std::iota(order.begin(), order.end(), 0);
    sort_list(sort, list, lookup, order);
    std::copy_n(order.begin(), keep, output.as<std::int32_t>() + list * keep);
  }
}

}  // namespace ocellus
