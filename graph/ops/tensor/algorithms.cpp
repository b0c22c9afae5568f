#include "graph/ops/tensor/algorithms.h"

#include <bit>

namespace ocellus {
namespace {

/// How many elements each pass of a running fold combines.
constexpr int64_t kFoldRadix = 4;

/// The length for which to lay out the steps of an algorithm. Steps that a shorter list does not
/// need change nothing, so run-time lengths fall into three classes.
int64_t capacity_for(const Extent& length) {
  if (length.is_fixed()) return length.fixed();
  for (const int64_t capacity : {1 << 14, 1 << 22}) {
    // Only the upper bound is guarded, so that the plan serves all shorter lists.
    if (length.present() <= capacity && length <= capacity) return capacity;
  }
  return kMaxElements;
}

/// count_leading(), for an extent of at most `capacity`.
Expr search_up_to(int64_t capacity, const Extent& extent, const Predicate& holds) {
  Expr count = index(0);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(capacity)); step > 0; step /= 2) {
    const Expr more = count + step;
    count = select((more <= extent) & holds(min(more, extent) - 1), more, count);
  }
  return min(count, extent);
}

/// Element `rank` of the merge of two sorted runs, found without merging the others. `run`, their
/// length, is at most `span`.
Expr merged_element(int64_t span, const Extent& run, const Expr& rank, const Predicate& first,
                    const Predicate& second,
                    const std::function<Expr(const Expr&, const Expr&)>& precedes) {
  const Expr taken = search_up_to(run.is_fixed() ? run.present() : span, run, [&](const Expr& i) {
    const Expr other = rank - 1 - i;
    return (other >= 0) & ((other >= run) | ~precedes(second(other), first(i)));
  });
  const Expr a = first(taken);
  const Expr b = second(rank - taken);
  return select((taken < run) & ((rank - taken >= run) | ~precedes(b, a)), a, b);
}

/// Along the last axis.
Recurrence fold_in_order(const Value& terms, const Value& totals, const Combine& combine) {
  const Extents lists = slice(terms.shape, 0, terms.rank() - 1);
  const Extent steps = terms.shape.back() - 1;
  const auto at = [&](const Expr& i) {
    return concatenate(unflatten(variable(kInstance, element_count(lists)), lists), {i});
  };
  const Expr step = variable(kStep, terms.shape.back());
  const Expr next = min(step + 1, steps);
  return {element_count(lists),
          index(steps),
          {{1, at(index(0)), terms(at(index(0)))}},
          {{1, at(next), combine(totals(at(step)), terms(at(next)))}}};
}

}  // namespace

Expr count_leading(const Extent& extent, const Predicate& holds) {
  return search_up_to(capacity_for(extent), extent, holds);
}

Expr position_at(const Value& positions, const Indices& at, const Extent& extent) {
  return to_index(positions(at), {0, max(extent - 1, 0)});
}

Value sort_positions(Lowering& op, const Extent& lists, const Extent& length, const Extent& keep,
                     const Precedes& precedes) {
  if (keep == 0) return op.declare(DataType::I32, {lists, 0});
  const auto serial_form = [&] {
    return Sort{
        lists, length, keep,
        precedes(variable(kList, lists), variable(kCandidate, length), variable(kRival, length))};
  };
  // For a run-time length the Maps take far longer to build than to run.
  if (!length.is_fixed() && op.around().takes_serial_forms() && lists > 0) {
    Value order = op.declare(DataType::I32, {lists, keep});
    op.add({serial_form(), order.id, order.shape, variables_for(order.shape)});
    return order;
  }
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
              span, run, at[2], element_of(at[1] * 2), element_of(at[1] * 2 + 1),
              [&](const Expr& a, const Expr& b) {
                return (a < length) &
                       ((b >= length) | precedes(at[0], min(a, length - 1), min(b, length - 1)));
              });
        });
  }
  Value order = op.reshape(runs, {lists, keep});
  if (order.size() > 0) op.offer_serial_form(serial_form());
  return order;
}

Value running_fold(Lowering& op, Value x, int axis, const Combine& combine) {
  const Value terms = x;
  for (int64_t reach = 1; reach < capacity_for(x.shape[axis]); reach *= kFoldRadix) {
    x = op.map(x.type, x.shape, [&](const Indices& at) {
      Expr total = x(at);
      for (int64_t back = reach; back < reach * kFoldRadix; back += reach) {
        total = select(at[axis] >= back, combine(x(with(at, axis, at[axis] - back)), total), total);
      }
      return total;
    });
  }
  // Floats would round otherwise in another order.
  if (x.id != terms.id && x.size() > 0 && is_integer(x.type) && axis == x.rank() - 1)
    op.offer_serial_form(fold_in_order(terms, x, combine));
  return x;
}

Value running_count(Lowering& op, const Extents& shape, const ElementRule& chosen) {
  const Value marks = op.map(DataType::I32, shape,
                             [&](const Indices& at) { return cast(chosen(at), DataType::I32); });
  return running_fold(op, marks, marks.rank() - 1,
                      [](const Expr& a, const Expr& b) { return a + b; });
}

std::vector<Value> count_chosen(Lowering& op, const Extent& extent, const Predicate& chosen) {
  const Value counts =
      running_count(op, {extent}, [&](const Indices& at) { return chosen(at[0]); });
  return {op.map(DataType::I32, {}, [&](const Indices&) { return counts({index(extent - 1)}); }),
          counts};
}

Value compact(Lowering& op) {
  const Value counts = op.counted(1);
  const Extent extent = counts.size();
  return op.map(DataType::I32, op.known_sizes(op.counted(0)), [&](const Indices& at) {
    return count_leading(
        extent, [&](const Expr& i) { return position_at(counts, {i}, extent + 1) <= at[0]; });
  });
}

}  // namespace ocellus
