// In parallel, scatters are turned into gathers: the updates are sorted by where they go, and each
// element of the result looks for its own. So repeated positions need no atomics, and the last
// update wins.
#include "graph/ops/checks.h"
#include "graph/ops/nn/windows.h"
#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

/// For a CPU: copies `data` into `result`, and then makes each update in its turn.
Recurrence scatter_in_order(const Value& result, const Value& data, const Value& updates,
                            const Extent& count, const Extent& width, const Predicate& target,
                            std::optional<Op> fold) {
  const Indices each = unflatten(variable(kElement, data.size()), data.shape);
  const Expr step = variable(kStep, count);
  const Expr column = variable(kElement, width);
  const Expr row = to_index(cast(target(step), DataType::I32), {0, data.size() / width - 1});
  const Indices place = unflatten(row * width + column, data.shape);
  const Expr update = updates.flat(step * width + column);
  return {1,
          index(count),
          {{data.size(), each, data(each)}},
          {{width, place, fold ? apply(*fold, result(place), update) : update}}};
}

/// `data` and `updates` as rows of equal length. `target` gives the row that an update goes to.
Value scatter_rows(Lowering& op, const Value& data, const Extent& rows, const Value& updates,
                   const Extent& count, const Predicate& target) {
  require(updates.type == data.type, "cannot put {} into {}", name_of(updates.type),
          name_of(data.type));
  if (data.size() == 0 || count == 0) return data;
  const Extent width = as_dimension(data.size() / rows);
  const Value targets =
      op.map(DataType::I32, {count}, [&](const Indices& at) { return target(at[0]); });
  const Value order = sort_positions(
      op, 1, count, count,
      [&](const Expr&, const Expr& a, const Expr& b) { return targets({a}) < targets({b}); });
  const auto sorted = [&](const Expr& rank) { return position_at(order, {index(0), rank}, count); };
  const Value starts = op.map(DataType::I32, {rows + 1}, [&](const Indices& at) {
    return count_leading(
        count, [&](const Expr& i) { return position_at(targets, {sorted(i)}, rows) < at[0]; });
  });

  const std::string reduction = op.node.text("reduction", "none");
  const bool is_logic = data.type == DataType::Bool;
  const std::map<std::string, Op> folds = {{"add", is_logic ? Op::Max : Op::Add},
                                           {"mean", Op::Add},
                                           {"mul", is_logic ? Op::Min : Op::Mul},
                                           {"min", Op::Min},
                                           {"max", Op::Max}};
  Value result = op.reshape(
      op.map(data.type, {rows, width},
             [&](const Indices& at) {
               const Expr first = position_at(starts, {at[0]}, count + 1);
               const Expr own = max(position_at(starts, {at[0] + 1}, count + 1) - first, 0);
               const auto update = [&](const Expr& i) {
                 return updates.flat(sorted(first + i) * width + at[1]);
               };
               const Expr old = data.flat(at[0] * width + at[1]);
               if (reduction == "none") return select(own > 0, update(own - 1), old);
               const Op fold = folds.at(reduction);
               const Expr all = apply(fold, old, op.reduce_up_to(fold, own, update));
               if (reduction != "mean") return all;
               const Expr terms = cast(own + 1, data.type);
               // An integer mean rounds down.
               return is_float(data.type) ? all / terms
                                          : all / terms - cast(all % terms < 0, data.type);
             }),
      data.shape);
  if (reduction != "mean") {
    op.offer_serial_form(
        scatter_in_order(result, data, updates, count, width, target,
                         reduction == "none" ? std::nullopt : std::optional(folds.at(reduction))));
  }
  if (!may_be_empty(count)) return result;
  return op.map(data.type, data.shape, [&](const Indices& at) {
    return select(has_elements({count}), result(at), data(at));
  });
}

/// How many leading axes tell the updates' places. Along the others, which span the data, the
/// indices only repeat, as after PyTorch's `expand`. Whole rows are then scattered, and far fewer
/// places are sorted.
int count_indexed_axes(const Lowering& op, const Value& data, const Value& indices, int axis) {
  const std::vector<Primitive>& all = op.around().program().primitives;
  const auto writer = std::ranges::find(all, indices.id, &Primitive::output);
  int count = data.rank();
  if (writer == all.end() || !writer->is_map() || writer->store != variables_for(indices.shape))
    return count;
  // Unequal extents need no guard, as the general form is right for any.
  const auto spans = [&](int own) {
    return indices.shape[own].present() == data.shape[own].present() &&
           indices.shape[own] == data.shape[own];
  };
  while (count > axis + 1 && !writer->value->depends_on(count - 1) && spans(count - 1)) --count;
  return count;
}

void scatter_elements(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input_of_rank(1, data.rank());
  const Value updates = op.input(2);
  const int axis = data.axis(op.node.integer("axis", 0));
  require(indices.shape == updates.shape, "indices {} and updates {} differ",
          to_string(indices.shape), to_string(updates.shape));
  const int indexed = count_indexed_axes(op, data, indices, axis);
  const Extents rows = slice(data.shape, 0, indexed);
  const Extents points = slice(indices.shape, 0, indexed);
  // Without the repeats, which would otherwise be stored and checked. If there may be none, no
  // index need be right.
  const Extents repeats = slice(indices.shape, indexed);
  const bool drops_repeats = !repeats.empty() && std::ranges::none_of(repeats, may_be_empty);
  const Extents each_once = concatenate(points, Extents(data.rank() - indexed, 1));
  const Value places = drops_repeats ? op.map(indices.type, each_once, indices) : indices;
  check_element_indices(op, places, data, axis);
  const auto target = [&](const Expr& i) {
    const Indices at = unflatten(i, points);
    const Expr stored = places(concatenate(at, Indices(data.rank() - indexed, index(0))));
    return flatten(with(at, axis, position_in(stored, data.shape[axis])), rows);
  };
  op.set_output(
      0, scatter_rows(op, data, element_count(rows), updates, element_count(points), target));
}

void scatter_nd(Lowering& op) {
  const Value data = op.input(0);
  const Value indices = op.input_of_rank(1, 1, true);
  const int64_t depth = indices.shape.back().pin();  // How many axes are indexed.
  const Extents points = slice(indices.shape, 0, indices.rank() - 1);
  require(depth <= data.rank() &&
              op.input(2).size() == element_count(concatenate(points, slice(data.shape, depth))),
          "indices {} and updates {} do not fit data {}", to_string(indices.shape),
          to_string(op.input(2).shape), to_string(data.shape));
  const Extents rows = slice(data.shape, 0, depth);
  check_indices(op, indices, rows);
  op.set_output(
      0, scatter_rows(op, data, element_count(rows), op.input(2), element_count(points),
                      [&](const Expr& i) {
                        Indices row;
                        for (int64_t axis = 0; axis < depth; ++axis)
                          row.push_back(position_in(indices.flat(i * depth + axis), rows[axis]));
                        return flatten(row, rows);
                      }));
}

void max_unpool(Lowering& op) {
  const Value x = op.input_of_rank(0, 3, true);
  const Value indices = op.input(1);
  require(indices.shape == x.shape, "the input {} and its indices {} differ", to_string(x.shape),
          to_string(indices.shape));
  const size_t rank = x.rank() - 2;
  const Shape kernel = spatial_attribute(op.node, "kernel_shape", rank, 1);
  const Shape strides = spatial_attribute(op.node, "strides", rank, 1);
  const Shape pads = spatial_attribute(op.node, "pads", 2 * rank, 0);
  Extents shape = x.shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    shape[axis + 2] =
        (x.shape[axis + 2] - 1) * strides[axis] + kernel[axis] - pads[axis] - pads[axis + rank];
  }
  // Before opset 22 the indices count in the shape above, which is then padded to `output_shape`.
  if (op.has_input(2) && op.node.opset >= 22) shape = op.known_sizes(2);
  const Value zeros = op.map(x.type, shape, [&](const Indices&) { return number(x.type, 0); });
  check_indices(op, indices, {zeros.size()}, /*counts_from_end=*/false);
  const Value spread = scatter_rows(op, zeros, zeros.size(), x, x.size(), [&](const Expr& i) {
    return position_in(indices.flat(i), zeros.size());
  });
  if (!op.has_input(2)) return op.set_output(0, spread);
  op.output(x.type, op.known_sizes(2), [&](const Indices& at) {
    Expr value = spread(at);
    for (int axis = 0; axis < x.rank(); ++axis)
      value = select(at[axis] < shape[axis], value, like(value, 0));
    return value;
  });
}

void update_cache(Lowering& op) {
  const Value cache = op.input_of_rank(0, 2, true);
  const Value update = op.input_of_rank(1, cache.rank());
  const int axis = cache.axis(op.node.integer("axis", -2));
  const Extent length = cache.shape[axis];
  require(with(update.shape, axis, length) == cache.shape, "update {} does not fit cache {}",
          to_string(update.shape), to_string(cache.shape));
  const bool wraps = op.node.text("mode", "linear") == "circular";
  if (op.has_input(2) && !wraps)
    check_within(op, op.input(2), {0, length - update.shape[axis]}, "a place to write to");
  op.output(cache.type, cache.shape, [&](const Indices& at) {
    const Expr start = op.has_input(2) ? op.input(2).flat(at[0]) : number(DataType::I64, 0);
    const Expr offset = at[axis] - to_index(wraps ? start % length : start, {-length, length});
    const Expr i = wraps ? offset % length : offset;
    return select(within(i, update.shape[axis]), update(with(at, axis, i)), cache(at));
  });
}

}  // namespace

void add_scatters(Operators& table) {
  const AttributeRule reduction = one_of("reduction", {"none", "add", "mul", "max", "min", "mean"});
  table.insert({
      {"Scatter", {3, {"axis"}, scatter_elements}},
      {"ScatterElements", {3, {"axis", reduction}, scatter_elements}},
      {"ScatterND", {3, {reduction}, scatter_nd}},
      {"MaxUnpool", sized_by({2}, {{2, 3}, window_attributes({}), max_unpool})},
      {"TensorScatter", {{2, 3}, {"axis", one_of("mode", {"linear", "circular"})}, update_cache}},
  });
  set_emptiness(table, Emptiness::Handled, {"Scatter", "ScatterElements", "ScatterND"});
}

}  // namespace ocellus
