// Operators that sort, accumulate, or pick elements by their values.
#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

void top_k(Lowering& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.node.integer("axis", -1));
  const Extent length = x.shape[axis];
  const Extent asked = op.node.has("k") ? Extent(op.node.integer("k")) : op.known_size(1);
  require(asked >= 0 && asked <= exact(length), "cannot take {} of {} elements", asked,
          exact(length));
  const Extent k = as_dimension(asked);
  const Extents lists = with(x.shape, axis, 1);
  const Value order = sort_positions(
      op, element_count(lists), length, k, [&](const Expr& list, const Expr& a, const Expr& b) {
        const auto key = [&](const Expr& i) { return x(with(unflatten(list, lists), axis, i)); };
        return op.node.flag("largest", true) ? ascends(key(b), key(a)) : ascends(key(a), key(b));
      });
  const auto position = [&](const Indices& at) {
    return position_at(order, {flatten(with(at, axis, index(0)), lists), at[axis]}, length);
  };
  const Extents shape = with(x.shape, axis, k);
  op.output(x.type, shape, [&](const Indices& at) { return x(with(at, axis, position(at))); });
  op.set_output(1, op.map(DataType::I64, shape, position));
}

void accumulate(Lowering& op, int64_t asked_axis, double identity, const Combine& combine) {
  const Value x = op.input(0);
  const int axis = x.axis(asked_axis);
  const auto in_order = [&](const Expr& i) {
    return op.node.flag("reverse") ? x.shape[axis] - 1 - i : i;
  };
  const Value terms = op.map(x.type, x.shape, [&](const Indices& at) {
    const Expr i = at[axis] - (op.node.flag("exclusive") ? 1 : 0);
    return select(i >= 0, x(with(at, axis, in_order(i))), number(x.type, identity));
  });
  const Value totals = running_fold(op, terms, axis, combine);
  op.output(x.type, x.shape,
            [&](const Indices& at) { return totals(with(at, axis, in_order(at[axis]))); });
}

Operator cumulative(Op fold) {
  return {2, {"exclusive", "reverse"}, [fold](Lowering& op) {
            accumulate(op, op.known_integer(1), fold == Op::Mul ? 1 : 0,
                       [fold](const Expr& a, const Expr& b) { return apply(fold, a, b); });
          }};
}

void log_cumulative_sum_exp(Lowering& op) {
  accumulate(op, op.node.integer("axis", -1), 0, [](const Expr& a, const Expr& b) {
    // Equal infinities have no difference.
    const Expr gap = select(equal(a, b), like(a, 0), -apply(Op::Abs, a - b));
    return max(a, b) + apply(Op::Log1p, apply(Op::Exp, gap));
  });
}

std::vector<Value> count_non_zeros(Lowering& op) {
  const Value x = op.input(0);
  return count_chosen(op, x.size(), [&](const Expr& i) {
    return cast(x.flat(i), DataType::Bool) & has_elements(x.shape);
  });
}

void non_zero(Lowering& op) {
  const Value x = op.input(0);
  const Value found = compact(op);
  op.output(DataType::I64, {x.rank(), found.size()}, [&](const Indices& at) {
    const Indices point = unflatten(position_at(found, {at[1]}, x.size()), x.shape);
    Expr coordinate = point[0];
    for (int axis = 1; axis < x.rank(); ++axis)
      coordinate = select(equal(at[0], axis), point[axis], coordinate);
    return coordinate;
  });
}

/// The input and its `axis`; without that attribute, the input flattened.
std::pair<Value, int> along_axis_or_flat(Lowering& op) {
  const Value x = op.input(0);
  if (op.node.has("axis")) return {x, x.axis(op.node.integer("axis"))};
  return {op.reshape(x, {x.size()}), 0};
}

std::vector<Value> count_kept(Lowering& op) {
  const Value x = op.input(0);
  const Extent length = op.node.has("axis") ? x.shape[x.axis(op.node.integer("axis"))] : x.size();
  const Value condition = op.input_of_rank(1, 1);
  return count_chosen(op, min(condition.size(), length),
                      [&](const Expr& i) { return cast(condition({i}), DataType::Bool); });
}

void compress(Lowering& op) {
  const auto [x, axis] = along_axis_or_flat(op);
  op.set_output(0, op.call("Gather", {x, compact(op)}, {{"axis", axis}}));
}

/// Whether slice `a` along `axis` comes before slice `b`, in dictionary order.
Expr slice_precedes(Lowering& op, const Value& x, int axis, const Expr& a, const Expr& b) {
  const Extents rest = with(x.shape, axis, 1);
  const Extent size = element_count(rest);
  if (size == 0) return boolean(false);
  const auto element = [&](const Expr& slice, const Expr& i) {
    return x(with(unflatten(i, rest), axis, slice));
  };
  const Expr difference = to_index(
      op.reduce(Op::Min, {size},
                [&](const Indices& i) {
                  return cast(
                      select(equal(element(a, i[0]), element(b, i[0])), index(size - 1), i[0]),
                      DataType::I32);
                }),
      {0, size - 1});
  return ascends(element(a, difference), element(b, difference));
}

/// Also gives the slices' positions in sorted order.
std::vector<Value> count_distinct(Lowering& op) {
  const std::pair<Value, int> input = along_axis_or_flat(op);
  const Extent length = input.first.shape[input.second];
  const auto precedes = [&](const Expr& /*list*/, const Expr& a, const Expr& b) {
    return slice_precedes(op, input.first, input.second, a, b);
  };
  const Value order = sort_positions(op, 1, length, length, precedes);
  const auto sorted = [&](const Expr& rank) {
    return position_at(order, {index(0), rank}, length);
  };
  const auto starts = [&](const Expr& i) {
    return equal(i, 0) | precedes({}, sorted(i - 1), sorted(i));
  };
  return concatenate(count_chosen(op, length, starts), {order});
}

void unique(Lowering& op) {
  const std::pair<Value, int> input = along_axis_or_flat(op);
  const Extent length = input.first.shape[input.second];
  const auto sorted = [&](const Expr& rank) {
    return position_at(op.counted(2), {index(0), rank}, length);
  };
  const Value starts = compact(op);
  const Extent count = starts.size();
  const auto start = [&](const Expr& group) {
    return select(group < count, position_at(starts, {group}, length), index(length));
  };
  const auto first = [&](const Expr& group) { return sorted(start(group)); };

  // Groups are numbered in sorted order. `shown` lists them in the order of the outputs.
  const bool stays_sorted = op.node.flag("sorted", true);
  const Value shown =
      stays_sorted
          ? op.map(DataType::I32, {1, count}, [](const Indices& at) { return at[1]; })
          : sort_positions(op, 1, count, count, [&](const Expr&, const Expr& a, const Expr& b) {
              return first(a) < first(b);
            });
  const auto group = [&](const Expr& i) { return position_at(shown, {index(0), i}, count); };
  const Value firsts =
      op.map(DataType::I64, {count}, [&](const Indices& at) { return first(group(at[0])); });
  op.set_output(0, op.call("Gather", {input.first, firsts}, {{"axis", input.second}}));
  op.set_output(1, firsts);
  op.set_output(2, op.map(DataType::I64, {length}, [&](const Indices& at) {
    Expr own = count_leading(count, [&](const Expr& other) {
      return slice_precedes(op, input.first, input.second, first(other), at[0]);
    });
    if (stays_sorted) return own;
    return count_leading(
        count, [&](const Expr& i) { return position_at(firsts, {i}, length) < first(own); });
  }));
  op.set_output(3, op.map(DataType::I64, {count}, [&](const Indices& at) {
    return start(group(at[0]) + 1) - start(group(at[0]));
  }));
}

}  // namespace

void add_selections(Operators& table) {
  table.insert({
      {"TopK", sized_by({1}, {{1, 2}, {"axis", "k", "largest", "sorted"}, top_k, 2})},
      {"CumSum", sized_by({1}, cumulative(Op::Add))},
      {"CumProd", sized_by({1}, cumulative(Op::Mul))},
      {"LogCumSumExp", {1, {"axis"}, log_cumulative_sum_exp}},
      {"NonZero",
       counted_by({2, count_non_zeros, Emptiness::Handled}, of_shapes({1, {}, non_zero}))},
      {"Compress",
       counted_by({2, count_kept, Emptiness::Checked, /*shape_input=*/0}, {2, {"axis"}, compress})},
      {"Unique", counted_by({3, count_distinct}, {1, {"axis", "sorted"}, unique, {1, 4}})},
  });
  set_emptiness(table, Emptiness::Kept, {"Compress", "NonZero", "TopK"});
}

}  // namespace ocellus
