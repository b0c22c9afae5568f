#include "graph/ops/tensor/algorithms.h"

#include <bit>

namespace ocellus {
namespace {

/// How many elements each pass of a running fold combines.
constexpr int64_t kFoldRadix = 4;

/// The length for which to lay out the steps of an algorithm. Steps that a shorter list does not
/// need change nothing, so run-time lengths fall into three classes.
int64_t capacity_for(const Extent& length) {
  if (length.is_fixed()) return length;
  for (const int64_t capacity : {1 << 14, 1 << 22}) {
    if (length <= capacity) return capacity;
  }
  return kMaxElements;
}

/// Element `rank` of the merge of two sorted runs, found without merging the others.
Expr merged_element(const Extent& run, const Expr& rank, const Predicate& first,
                    const Predicate& second,
                    const std::function<Expr(const Expr&, const Expr&)>& precedes) {
  const Expr taken = count_leading(run, [&](const Expr& i) {
    const Expr other = rank - 1 - i;
    return (other >= 0) & ((other >= run) | ~precedes(second(other), first(i)));
  });
  const Expr a = first(taken);
  const Expr b = second(rank - taken);
  return select((taken < run) & ((rank - taken >= run) | ~precedes(b, a)), a, b);
}

}  // namespace

Expr count_leading(const Extent& extent, const Predicate& holds) {
  Expr count = index(0);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(capacity_for(extent))); step > 0;
       step /= 2) {
    const Expr more = count + step;
    count = select((more <= extent) & holds(min(more, extent) - 1), more, count);
  }
  return min(count, extent);
}

Expr ascends(const Expr& a, const Expr& b) {
  if (a->type == DataType::Bool) return ~a & b;
  return is_float(a->type) ? (a < b) | (is_nan(b) & ~is_nan(a)) : a < b;
}

Expr position_at(const Value& positions, const Indices& at, const Extent& extent) {
  return to_index(positions(at), {0, max(extent - 1, 0)});
}

Value sort_positions(Lowering& op, const Extent& lists, const Extent& length, const Extent& keep,
                     const Precedes& precedes) {
  if (keep == 0) return op.declare(DataType::I32, {lists, 0});
  // A merge sort whose runs are cut to `keep`. The position `length` pads a run, and sorts last.
  Value runs = op.map(DataType::I32, {lists, length, 1}, [](const Indices& at) { return at[1]; });
  for (int64_t span = 1; span < capacity_for(length); span *= 2) {
    const Extent run = runs.shape[2];
    runs = op.map(
        DataType::I32, {lists, ceil_div(runs.shape[1], 2), min(2 * run, keep)},
        [&](const Indices& at) {
          const auto element_of = [&](const Expr& which) {
            return [&, which](const Expr& i) {
              return select(which < runs.shape[1], position_at(runs, {at[0], which, i}, length + 1),
                            index(length));
            };
          };
          return merged_element(
              run, at[2], element_of(at[1] * 2), element_of(at[1] * 2 + 1),
              [&](const Expr& a, const Expr& b) {
                return (a < length) &
                       ((b >= length) | precedes(at[0], min(a, length - 1), min(b, length - 1)));
              });
        });
  }
  return op.reshape(runs, {lists, keep});
}

Value running_fold(Lowering& op, Value x, int axis, const Combine& combine) {
  for (int64_t reach = 1; reach < capacity_for(x.shape[axis]); reach *= kFoldRadix) {
    x = op.map(x.type, x.shape, [&](const Indices& at) {
      Expr total = x(at);
      for (int64_t back = reach; back < reach * kFoldRadix; back += reach) {
        total = select(at[axis] >= back, combine(x(with(at, axis, at[axis] - back)), total), total);
      }
      return total;
    });
  }
  return x;
}

Value running_count(Lowering& op, const Extents& shape, const ElementRule& chosen) {
  const Value marks = op.map(DataType::I32, shape,
                             [&](const Indices& at) { return cast(chosen(at), DataType::I32); });
  return running_fold(op, marks, marks.rank() - 1,
                      [](const Expr& a, const Expr& b) { return a + b; });
}

Value compact(Lowering& op, const Extent& extent, const Predicate& chosen,
              std::vector<Value> still_needed) {
  const Value counts =
      running_count(op, {extent}, [&](const Indices& at) { return chosen(at[0]); });
  const Value total =
      op.map(DataType::I32, {}, [&](const Indices&) { return counts({index(extent - 1)}); });
  still_needed.push_back(counts);
  return op.map(DataType::I32, op.known_sizes(total, still_needed), [&](const Indices& at) {
    return count_leading(
        extent, [&](const Expr& i) { return position_at(counts, {i}, extent + 1) <= at[0]; });
  });
}

}  // namespace ocellus
