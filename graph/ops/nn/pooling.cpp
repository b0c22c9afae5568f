#include <algorithm>

#include "graph/ops/math/reductions.h"
#include "graph/ops/nn/windows.h"

namespace ocellus {
namespace {

struct Pooling {
  Lowering& op;
  Value x;
  Shape kernel;
  std::vector<PaddedWindow> windows;
  Extents shape;

  explicit Pooling(Lowering& lowering)
      : op(lowering),
        x(op.input_of_rank(0, 3, true)),
        kernel(op.node.integers("kernel_shape")),
        windows(make_windows(op.node, slice(x.shape, 2), kernel)),
        shape(slice(x.shape, 0, 2)) {
    for (const Window& window : windows) shape.push_back(window.output);
  }

  /// Folds `term`, a function of a point of the input, over the window of output `at`.
  /// Unless `masked`, a tap in the padding reads the edge.
  Expr fold(Op how, const Indices& at, const ElementRule& term, bool masked = true) const {
    return op.reduce_nested(how, kernel, [&](const Indices& taps) {
      Indices source = at;
      Expr inside = boolean(true);
      for (size_t axis = 0; axis < windows.size(); ++axis) {
        source[axis + 2] = windows[axis].source(at[axis + 2], taps[axis]);
        inside = inside & within(source[axis + 2], windows[axis].input);
      }
      const Expr value = term(source);
      return masked ? select(inside, value, identity_of(how, value->type)) : value;
    });
  }

  /// Where the window of output `at` starts, which may be in the padding.
  Indices corner(Indices at) const {
    for (size_t axis = 0; axis < windows.size(); ++axis)
      at[axis + 2] = windows[axis].source(at[axis + 2], index(0));
    return at;
  }

  /// How many taps of output `at` lie in the input, or in it and its padding.
  Expr count(const Indices& at, bool with_padding) const {
    Expr product = index(1);
    for (size_t axis = 0; axis < windows.size(); ++axis) {
      const PaddedWindow& window = windows[axis];
      const Expr start = window.source(at[axis + 2], index(0));
      const auto taps_before = [&](const Extent& end) {
        return to_index((end - start + (window.dilation - 1)) / window.dilation, {0, window.taps});
      };
      product = product * (with_padding ? taps_before(window.input + window.pad_end)
                                        : taps_before(window.input) - taps_before(0));
    }
    return max(product, 1);
  }
};

void max_pool(Lowering& op) {
  const Pooling pool(op);
  const Value& x = pool.x;
  // Reading the edge twice is then harmless.
  const bool edge_is_tap = std::ranges::all_of(pool.windows, &PaddedWindow::has_edge_as_tap);
  const Value largest = op.map(x.type, pool.shape, [&](const Indices& at) {
    return unless_all_nan(Op::Max, pool.fold(Op::Max, at, x, !edge_is_tap), x(pool.corner(at)));
  });
  op.set_output(0, largest);
  if (!op.wants_output(1)) return;
  op.set_output(1, op.map(DataType::I64, pool.shape, [&](const Indices& at) {
    const Expr first = pool.fold(Op::Min, at, [&](const Indices& source) {
      Expr is_largest = equal(x(source), largest(at));
      if (is_float(x.type)) is_largest = is_largest | is_nan(largest(at));
      return select(is_largest, cast(flatten(source, x.shape), DataType::I64),
                    highest(DataType::I64));
    });
    Indices place = unflatten(to_index(first, {0, x.size() - 1}), x.shape);
    Extents order = x.shape;
    if (op.node.flag("storage_order")) {
      std::reverse(place.begin() + 2, place.end());
      std::reverse(order.begin() + 2, order.end());
    }
    return flatten(place, order);
  }));
}

void average_pool(Lowering& op) {
  const Pooling pool(op);
  const auto is_ambiguous = [](const PaddedWindow& window) {
    return window.dilation > 1 &&
           window.span(window.output) > window.pad + window.input + window.pad_end;
  };
  if (op.node.flag("count_include_pad") && std::ranges::any_of(pool.windows, is_ambiguous)) {
    fail(ErrorCode::Unsupported,
         "'count_include_pad' is not supported where 'ceil_mode' takes a dilated window past the "
         "padding: ONNX's reference and ONNX Runtime divide by different counts there");
  }
  op.output(op.float_input(0).type, pool.shape, [&](const Indices& at) {
    const Expr count = pool.count(at, op.node.flag("count_include_pad"));
    return pool.fold(Op::Add, at, pool.x) / cast(count, pool.x.type);
  });
}

double norm_order(const Node& node) { return node.real("p", 2.0F); }

ElementRule powers_of(const Value& x, double order) {
  return [=](const Indices& at) { return apply(Op::Pow, apply(Op::Abs, x(at)), order); };
}

void lp_pool(Lowering& op) {
  const Pooling pool(op);
  const double order = norm_order(op.node);
  op.output(pool.x.type, pool.shape, [&](const Indices& at) {
    return apply(Op::Pow, pool.fold(Op::Add, at, powers_of(pool.x, order)), 1 / order);
  });
}

void global_average_pool(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  op.set_output(0, mean_of(op, x, axes_from(2, x.rank())));
}

void global_max_pool(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const Value largest = reduce_axes(op, Op::Max, x.type, x.shape, axes_from(2, x.rank()), x);
  op.output(x.type, largest.shape,
            [&](const Indices& at) { return unless_all_nan(Op::Max, largest(at), x(at)); });
}

void global_lp_pool(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const double order = norm_order(op.node);
  const Value sum =
      reduce_axes(op, Op::Add, x.type, x.shape, axes_from(2, x.rank()), powers_of(x, order));
  op.output(x.type, sum.shape,
            [&](const Indices& at) { return apply(Op::Pow, sum(at), 1 / order); });
}

}  // namespace

void add_pooling(Operators& table) {
  table.insert({
      {"MaxPool", {1, window_attributes({"ceil_mode", "storage_order"}), max_pool, {1, 2}}},
      {"AveragePool", {1, window_attributes({"ceil_mode", "count_include_pad"}), average_pool}},
      {"LpPool", {1, window_attributes({"ceil_mode", "p"}), lp_pool}},
      {"GlobalAveragePool", {1, {}, global_average_pool}},
      {"GlobalMaxPool", {1, {}, global_max_pool}},
      {"GlobalLpPool", {1, {"p"}, global_lp_pool}},
  });
}

}  // namespace ocellus
