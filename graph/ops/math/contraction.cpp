#include "graph/ops/math/contraction.h"

namespace ocellus {
namespace {

template <class Field>
Extents extents_of(const std::vector<Window>& windows, Field Window::* extent) {
  Extents extents;
  for (const Window& window : windows) extents.push_back(window.*extent);
  return extents;
}

/// The input at `point`, after the first of its axes have been moved by `taps`; zero in the
/// padding.
Expr tapped_input(const SumOfProducts& sum, ProductPoint point, const Indices& taps) {
  Expr inside = boolean(true);
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    const Window& window = sum.windows[axis];
    const Expr source = window.source(point.position[axis], taps[axis]);
    inside = inside & within(source, window.input);
    point.position[axis] = to_index(source, {0, window.input - 1});
  }
  const Expr value = sum.input(point);
  return select(inside, value, like(value, 0));
}

Primitive as_reduction(Lowering& op, const SumOfProducts& sum) {
  const Extents extents =
      concatenate({sum.batch, sum.groups, sum.channels}, extents_of(sum.windows, &Window::output));
  const Indices at = variables_for(extents);
  const ProductPoint output{at[0], at[1], at[2], {}, slice(at, 3)};
  const Expr value =
      op.reduce(Op::Add, concatenate({sum.depth}, extents_of(sum.windows, &Window::taps)),
                [&](const Indices& step) {
                  if (sum.depth == 0) return number(sum.type, 0);
                  ProductPoint point = output;
                  point.depth = step[0];
                  const Expr input = tapped_input(sum, point, slice(step, 1));
                  point.position = slice(step, 1);
                  return input * sum.weight(point);
                });
  return {Map{}, 0, extents, sum.store(output), value};
}

/// A Contraction has two spatial axes. Those before them go into its batch, and their taps into its
/// depth.
Primitive as_contraction(const SumOfProducts& sum) {
  const size_t rank = sum.windows.size();
  const size_t folded = rank - std::min<size_t>(rank, 2);
  const std::vector<Window> outer = slice(sum.windows, 0, folded);
  const Extents batches = concatenate({sum.batch}, extents_of(outer, &Window::output));
  const Extents depths = concatenate(extents_of(outer, &Window::taps), {sum.depth});
  Contraction product{element_count(batches),
                      sum.groups,
                      element_count(depths),
                      sum.channels,
                      rank >= 2 ? sum.windows[rank - 2] : Window{},
                      rank >= 1 ? sum.windows[rank - 1] : Window{}};

  const Indices batch = unflatten(variable(kBatch, product.batch), batches);
  const Indices depth = unflatten(variable(kDepth, product.depth), depths);
  const Indices outer_taps = slice(depth, 0, folded);
  const auto point = [&](const Indices& first, const Expr& row, const Expr& column) {
    return ProductPoint{batch[0], variable(kGroup, sum.groups), variable(kChannel, sum.channels),
                        depth.back(),
                        concatenate(first, slice(Indices{row, column}, 2 - (rank - folded)))};
  };
  const auto pixel = [&](Extent Window::* extent) {
    return point(slice(batch, 1), variable(kRow, product.rows.*extent),
                 variable(kColumn, product.columns.*extent));
  };
  product.input = tapped_input(sum, pixel(&Window::input), outer_taps);
  product.weight = sum.weight(point(outer_taps, variable(kTapRow, product.rows.taps),
                                    variable(kTapColumn, product.columns.taps)));
  require(product.input->type == product.weight->type, "the inputs have different types, {} and {}",
          name_of(product.input->type), name_of(product.weight->type));
  return {product, 0, product.extents(), sum.store(pixel(&Window::output)),
          accumulator(product.type())};
}

}  // namespace

Value sum_products(Lowering& op, const SumOfProducts& sum) {
  if (op.around().placeholder()) return op.map(sum.type, sum.shape, nullptr);
  Value result = op.declare(sum.type, sum.shape);
  if (result.size() == 0) return result;
  const bool tuned = (value_type(sum.type) == DataType::F32 || sum.type == DataType::I32) &&
                     sum.depth > 0 && element_count(extents_of(sum.windows, &Window::input)) > 0;
  Primitive primitive = tuned ? as_contraction(sum) : as_reduction(op, sum);
  primitive.output = result.id;
  op.add(std::move(primitive));
  return result;
}

Value multiply_matrices(Lowering& op, DataType type, Extents a_shape, const ElementRule& a,
                        Extents b_shape, const ElementRule& b) {
  const std::string shapes = to_string(a_shape) + " by " + to_string(b_shape);
  require(!a_shape.empty() && !b_shape.empty(), "cannot multiply {}", shapes);
  const bool a_is_vector = a_shape.size() == 1;
  const bool b_is_vector = b_shape.size() == 1;
  if (a_is_vector) a_shape.insert(a_shape.begin(), 1);
  if (b_is_vector) b_shape.push_back(1);
  const Extent rows = a_shape[a_shape.size() - 2];
  const Extent depth = a_shape.back();
  const Extent columns = b_shape.back();
  require(b_shape[b_shape.size() - 2] == depth, "cannot multiply {}", shapes);
  const Extents a_stack = slice(a_shape, 0, a_shape.size() - 2);
  const Extents b_stack = slice(b_shape, 0, b_shape.size() - 2);
  const Extents stack = broadcast_shapes(a_stack, b_stack);

  // With one matrix on the right, those on the left are just more rows.
  const bool shared = element_count(b_stack).is(1);
  const auto matrix = [&](const ProductPoint& point, const Extents& own) {
    Indices at =
        slice(unflatten(shared ? point.batch : point.group, stack), stack.size() - own.size());
    for (size_t axis = 0; axis < own.size(); ++axis) at[axis] = min(at[axis], own[axis] - 1);
    return at;
  };
  const auto without_vector_axes = [&]<class T>(std::vector<T> all, const T& row, const T& column) {
    if (!a_is_vector) all.push_back(row);
    if (!b_is_vector) all.push_back(column);
    return all;
  };
  return sum_products(op,
                      {.type = type,
                       .batch = shared ? element_count(stack) : Extent(1),
                       .groups = shared ? Extent(1) : element_count(stack),
                       .depth = depth,
                       .channels = columns,
                       .windows = {{.input = rows, .output = rows}},
                       .input =
                           [&](const ProductPoint& p) {
                             if (a_is_vector) return a({p.depth});
                             return a(concatenate(matrix(p, a_stack), {p.position[0], p.depth}));
                           },
                       .weight =
                           [&](const ProductPoint& p) {
                             if (b_is_vector) return b({p.depth});
                             return b(concatenate(matrix(p, b_stack), {p.depth, p.channel}));
                           },
                       .shape = without_vector_axes(stack, rows, columns),
                       .store =
                           [&](const ProductPoint& p) {
                             return without_vector_axes(matrix(p, stack), p.position[0], p.channel);
                           }});
}

}  // namespace ocellus
