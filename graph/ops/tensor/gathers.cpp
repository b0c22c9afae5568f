// Operators that read at positions held in a tensor.
#include <algorithm>
#include <numeric>

#include "graph/ops/checks.h"

namespace ocellus {
namespace {

void gather(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input(1);
  const int axis = data.axis(op.node.integer("axis", 0));
  const Extents shape = concatenate(concatenate(slice(data.shape, 0, axis), indices.shape),
                                    slice(data.shape, axis + 1));
  check_indices(op, indices, {data.shape[axis]}, op.node.flag("from_end", true));
  op.output(data.type, shape, [&](const Indices& at) {
    Indices source = slice(at, 0, axis);
    source.push_back(
        position_in(indices(slice(at, axis, axis + indices.rank())), data.shape[axis]));
    return data(concatenate(source, slice(at, axis + indices.rank())));
  });
}

void gather_elements(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input_of_rank(1, data.rank());
  const int axis = data.axis(op.node.integer("axis", 0));
  check_element_indices(op, indices, data, axis);
  op.output(data.type, indices.shape, [&](const Indices& at) {
    return data(with(at, axis, position_in(indices(at), data.shape[axis])));
  });
}

void gather_nd(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input_of_rank(1, 1, true);
  const int64_t batch = op.node.integer("batch_dims", 0);
  const int64_t depth = indices.shape.back().pin();  // It decides the result's rank.
  const int outer = indices.rank() - 1;
  require(batch <= outer && batch + depth <= data.rank(), "indices {} do not fit data {}",
          to_string(indices.shape), to_string(data.shape));
  const Extents shape =
      concatenate(slice(indices.shape, 0, outer), slice(data.shape, batch + depth));
  check_indices(op, indices, slice(data.shape, batch, batch + depth),
                op.node.flag("from_end", true));
  op.output(data.type, shape, [&](const Indices& at) {
    Indices source = slice(at, 0, batch);
    for (int64_t i = 0; i < depth; ++i) {
      const Expr stored = indices(concatenate(slice(at, 0, outer), {index(i)}));
      source.push_back(position_in(stored, data.shape[batch + i]));
    }
    return data(concatenate(source, slice(at, outer)));
  });
}

/// SequenceAt, of SplitToSequence. The inputs are the tensor, the part's position and `split`.
void split_part(Lowering& op) {
  const Value x = op.input(0);
  const int axis = x.axis(op.node.integer("axis", 0));
  const Extent length = x.shape[axis];
  const Extents sizes = op.has_input(2) ? op.known_sizes(2) : Extents{1};
  const bool is_even = !op.has_input(2) || op.input(2).rank() == 0;
  const auto fits = [&](const Extent& size) {
    return size >= (is_even ? 1 : 0) && size <= kMaxIndex;
  };
  const auto sum_before = [&](int64_t part) {
    return std::accumulate(sizes.begin(), sizes.begin() + part, Extent(0));
  };
  require(std::ranges::all_of(sizes, fits) && (is_even || sum_before(std::ssize(sizes)) == length),
          "cannot split {} elements into parts of {}", length, to_string(sizes));
  const Extent count = is_even ? ceil_div(length, sizes[0]) : Extent(std::ssize(sizes));
  const Extent asked = op.known_size(1);
  require(asked >= -kMaxIndex && asked <= kMaxIndex && asked >= -count && asked < count,
          "there is no part {} of {}", asked, count);
  const Extent part = asked < 0 ? count + asked : asked;
  // Parts of several sizes have a formula each, so the position among them is pinned.
  const Extent start = is_even ? part * sizes[0] : sum_before(part.pin());
  const Extent size = !is_even         ? sizes[part.pin()]
                      : sizes[0].is(1) ? Extent(1)
                                       : min(length - start, sizes[0]);
  const Value taken = op.map(x.type, with(x.shape, axis, size), [&](const Indices& at) {
    return x(with(at, axis, at[axis] + start));
  });
  const bool keeps_axis = op.has_input(2) || op.node.flag("keepdims", true);
  op.set_output(0, keeps_axis ? taken
                              : op.reshape(taken, concatenate(slice(x.shape, 0, axis),
                                                              slice(x.shape, axis + 1))));
}

void reverse_sequence(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const int batch = x.axis(op.node.integer("batch_axis", 1));
  const int time = x.axis(op.node.integer("time_axis", 0));
  check_within(op, op.input(1), {0, x.shape[time]}, "a length");
  op.output(x.type, x.shape, [&](const Indices& at) {
    const Expr length = to_index(op.input(1).flat(at[batch]), {0, x.shape[time]});
    return x(with(at, time, select(at[time] < length, length - 1 - at[time], at[time])));
  });
}

/// Negative if the input is no depth. Only an integer can be a run-time size.
Extent one_hot_depth(const Lowering& op) {
  if (op.input(1).size() != 1) return -1;
  if (!is_float(op.input(1).type)) return op.known_size(1);
  const double depth = to_doubles(op.known(op.input(1)))[0];
  return depth >= 0 && depth <= kMaxIndex ? static_cast<int64_t>(depth) : -1;
}

void one_hot(Lowering& op) {
  const Value indices = op.input(0);
  const Value values = op.input(2);
  const Extent depth = one_hot_depth(op);
  require(depth >= 0 && depth <= kMaxIndex && values.size() == 2,
          "it needs one depth, and two values");
  const int axis = normalise_axis(op.node.integer("axis", -1), indices.rank() + 1);
  Extents shape = indices.shape;
  shape.insert(shape.begin() + axis, depth);
  op.output(values.type, shape, [&](Indices at) {
    const Expr position = at[axis];
    at.erase(at.begin() + axis);
    const Expr hot = to_index(indices(at), {-depth - 1, depth});
    return select(equal(hot, position) | equal(hot + depth, position), values.flat(index(1)),
                  values.flat(index(0)));
  });
}

}  // namespace

void add_gathers(Operators& table) {
  table.insert({
      {"Gather", {2, {"axis", "from_end"}, gather}},
      {"GatherElements", {2, {"axis"}, gather_elements}},
      {"ReverseSequence", {2, {"batch_axis", "time_axis"}, reverse_sequence}},
      {"ocellus.SplitPart", sized_by({1, 2}, {{2, 3}, {"axis", "keepdims"}, split_part})},
      {"OneHot", sized_by({1}, {3, {"axis"}, one_hot})},
      {"GatherND", {2, {at_least("batch_dims", 0), "from_end"}, gather_nd}},
  });
  set_emptiness(table, Emptiness::Kept, {"Gather"});
}

}  // namespace ocellus
