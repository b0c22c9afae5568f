#include "graph/ops/math/reductions.h"

#include <algorithm>
#include <set>

#include "graph/ops/math/integer_reductions.h"

namespace ocellus {
namespace {

using Axes = std::vector<int>;
using Reduction = std::function<Value(Lowering& op, const Value& x, const Axes& axes)>;

void output_reduced(Lowering& op, const Value& kept, const Axes& axes) {
  if (op.node.flag("keepdims", true)) return op.set_output(0, kept);
  Extents shape;
  for (int axis = 0; axis < kept.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(kept.shape[axis]);
  }
  op.set_output(0, op.reshape(kept, shape));
}

Operator reduction(const Reduction& rule, const std::vector<AttributeRule>& more = {}) {
  return sized_by({1}, {{1, 2},
                        concatenate({"axes", "keepdims", "noop_with_empty_axes"}, more),
                        [rule](Lowering& op) {
                          const Value x = op.input(0);
                          std::set<int> named;  // An axis may be named twice.
                          for (const int64_t axis : op.integers("axes", 1).value_or(Shape{}))
                            named.insert(x.axis(axis));
                          Axes axes(named.begin(), named.end());
                          if (axes.empty() && !op.node.flag("noop_with_empty_axes"))
                            axes = axes_from(0, x.rank());
                          output_reduced(op, rule(op, x, axes), axes);
                        }});
}

using Function = Expr (*)(const Expr&);

Expr same(const Expr& x) { return x; }
Expr square(const Expr& x) { return x * x; }
Expr magnitude(const Expr& x) { return apply(Op::Abs, x); }

Operator folding(Op fold, Function before = same) {
  return reduction([=](Lowering& op, const Value& x, const Axes& axes) {
    const Value folded = reduce_axes(op, fold, x.type, x.shape, axes,
                                     [&](const Indices& at) { return before(x(at)); });
    return op.map(x.type, folded.shape, folded);
  });
}

/// ONNX Runtime starts from the first element, and takes each later one that beats it. So a NaN is
/// the result if it comes first, and is passed over elsewhere. LiteRT passes over the first too.
Operator extreme_of(Op fold) {
  const auto rule = [fold](Lowering& op, const Value& x, const Axes& axes) {
    const Value folded = reduce_axes(op, fold, x.type, x.shape, axes, x);
    return op.map(x.type, folded.shape, [&](const Indices& at) {
      if (!is_float(x.type)) return folded(at);
      if (op.node.flag("ignore_nan")) return unless_all_nan(fold, folded(at), x(at));
      return select(is_nan(x(at)), x(at), folded(at));
    });
  };
  return reduction(rule, {"ignore_nan"});
}

/// `after`, of a sum.
Operator function_of_sum(Op after, Function before, const Reduction& of_integers) {
  return reduction([=](Lowering& op, const Value& x, const Axes& axes) {
    if (!is_float(x.type)) return of_integers(op, x, axes);
    const Value sum = reduce_axes(op, Op::Add, x.type, x.shape, axes,
                                  [&](const Indices& at) { return before(x(at)); });
    return op.map(x.type, sum.shape, [&](const Indices& at) { return apply(after, sum(at)); });
  });
}

Value log_sum_exp(Lowering& op, const Value& x, const Axes& axes) {
  if (!is_float(x.type)) return integer_log_sum_exp(op, x, axes);
  const Value largest = reduce_axes(op, Op::Max, x.type, x.shape, axes, x);
  const auto shift = [&](const Indices& at) {
    const Expr top = largest(at);
    return select(magnitude(top) < highest(x.type), top, like(top, 0));
  };
  const Value sum = reduce_axes(op, Op::Add, x.type, x.shape, axes, [&](const Indices& at) {
    return apply(Op::Exp, x(at) - shift(at));
  });
  return op.map(x.type, sum.shape,
                [&](const Indices& at) { return apply(Op::Log, sum(at)) + shift(at); });
}

/// The first or last position along `axis` that holds the extreme value, or 0 if that holds a NaN.
Value position_of(Lowering& op, Op extreme, const Value& x, int axis, bool last) {
  const Value best = reduce_axes(op, extreme, x.type, x.shape, {axis}, x);
  const Expr fallback = index(last ? Extent(0) : x.shape[axis] - 1);
  const Value found = reduce_axes(
      op, last ? Op::Max : Op::Min, DataType::I32, x.shape, {axis}, [&](const Indices& at) {
        return cast(select(equal(x(at), best(at)), at[axis], fallback), DataType::I32);
      });
  if (!is_float(x.type)) return found;
  return op.map(found.type, found.shape, [&](const Indices& at) {
    return select(is_nan(x(at)), number(found.type, 0), found(at));
  });
}

Operator argument_of(Op extreme) {
  return {1, {"axis", "keepdims", "select_last_index"}, [extreme](Lowering& op) {
            const Value x = op.input(0);
            const int axis = x.axis(op.node.integer("axis", 0));
            require(x.shape[axis] > 0, "axis {} is empty", axis);
            const Value found =
                position_of(op, extreme, x, axis, op.node.flag("select_last_index"));
            const Value wide = op.map(DataType::I64, found.shape, [&](const Indices& at) {
              return cast(found(at), DataType::I64);
            });
            output_reduced(op, wide, {axis});
          }};
}

void hardmax(Lowering& op) {
  const Value given = op.input(0);
  const bool flattens = op.node.opset < 13;
  const int axis = given.axis(op.node.integer("axis", flattens ? 1 : -1));
  const Value x = flattens
                      ? op.reshape(given, concatenate(slice(given.shape, 0, axis),
                                                      {element_count(slice(given.shape, axis))}))
                      : given;
  const Value best = position_of(op, Op::Max, x, axis, false);
  const Value marks = op.map(x.type, x.shape, [&](const Indices& at) {
    const Expr is_best = equal(best(at), cast(at[axis], best.type));
    return cast(is_float(x.type) ? is_best & ~is_nan(x(at)) : is_best, x.type);
  });
  op.set_output(0, op.reshape(marks, given.shape));
}

Operator softmax(bool logarithm) {
  return {
      1, {"axis"}, [logarithm](Lowering& op) {
        const Value x = op.float_input(0);
        // Up to opset 12 the axis and all after it form one row.
        const bool flattens = op.node.opset < 13;
        const int axis = x.axis(op.node.integer("axis", flattens && x.rank() > 1 ? 1 : -1));
        const Axes axes = flattens ? axes_from(axis, x.rank()) : Axes{axis};
        const Value largest = reduce_axes(op, Op::Max, x.type, x.shape, axes, x);
        const auto power = [&](const Indices& at) { return apply(Op::Exp, x(at) - largest(at)); };
        const Value sum = reduce_axes(op, Op::Add, x.type, x.shape, axes, power);
        op.output(x.type, x.shape, [&](const Indices& at) {
          return logarithm ? x(at) - largest(at) - apply(Op::Log, sum(at)) : power(at) / sum(at);
        });
      }};
}

}  // namespace

Value reduce_axes(Lowering& op, Op fold, DataType type, const Extents& shape, const Axes& axes,
                  const ElementRule& term) {
  Extents kept = shape;
  Extents extents;
  for (const int axis : axes) {
    extents.push_back(shape[axis]);
    kept[axis] = 1;
  }
  return op.map(type, kept, [&](Indices at) {
    return op.reduce(fold, extents, [&](const Indices& step) {
      for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = step[i];
      return term(at);
    });
  });
}

Expr unless_all_nan(Op fold, const Expr& extreme, const Expr& first) {
  if (!is_float(first->type)) return extreme;
  return select(equal(extreme, identity_of(fold, extreme->type)) & is_nan(first), first, extreme);
}

Value mean_over(Lowering& op, DataType type, const Extents& shape, const Axes& axes,
                const ElementRule& term) {
  const Value sum = reduce_axes(op, Op::Add, type, shape, axes,
                                [&](const Indices& at) { return cast(term(at), type); });
  Extent count = 1;
  for (const int axis : axes) count *= shape[axis];
  return op.map(type, sum.shape, [&](const Indices& at) { return sum(at) / count; });
}

Value mean_of(Lowering& op, const Value& x, const Axes& axes) {
  constexpr int64_t kShort = 1024;
  if (!is_float(x.type)) return integer_mean(op, x, axes);
  Extent count = 1;
  for (const int axis : axes) count *= x.shape[axis];
  if (surely_at_most(count, kShort) || x.size() == 0)
    return mean_over(op, x.type, x.shape, axes, x);
  // The median of two elements and 0, so that one outlier does no harm.
  const auto pivot = [&](const Indices& at) {
    const auto element = [&](int thirds) {
      Indices own = at;
      for (const int axis : axes) own[axis] = index(x.shape[axis]) * thirds / 3;
      return x(own);
    };
    const Expr a = element(1);
    const Expr b = element(2);
    const Expr median =
        apply(Op::Max, apply(Op::Min, a, b), apply(Op::Min, apply(Op::Max, a, b), like(a, 0)));
    return select(magnitude(median) < highest(x.type), median, like(a, 0));
  };
  const Value offset =
      mean_over(op, x.type, x.shape, axes, [&](const Indices& at) { return x(at) - pivot(at); });
  return op.map(x.type, offset.shape, [&](const Indices& at) { return pivot(at) + offset(at); });
}

Axes axes_from(int first, int rank) {
  Axes axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

void add_reductions(Operators& table) {
  table.insert({
      {"ReduceSum", folding(Op::Add)},
      {"ReduceProd", folding(Op::Mul)},
      {"ReduceMin", extreme_of(Op::Min)},
      {"ReduceMax", extreme_of(Op::Max)},
      {"ReduceSumSquare", folding(Op::Add, square)},
      {"ReduceL1", folding(Op::Add, magnitude)},
      {"ReduceL2", function_of_sum(Op::Sqrt, square, integer_norm)},
      {"ReduceLogSum", function_of_sum(Op::Log, same, integer_log_sum)},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ReduceMean", reduction(mean_of)},
      {"ArgMax", argument_of(Op::Max)},
      {"ArgMin", argument_of(Op::Min)},
      {"Hardmax", {1, {"axis"}, hardmax}},
      {"Softmax", softmax(false)},
      {"LogSoftmax", softmax(true)},
  });
}

}  // namespace ocellus
