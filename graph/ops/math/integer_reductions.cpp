#include "graph/ops/math/integer_reductions.h"

#include "graph/ops/math/reductions.h"

namespace ocellus {
namespace {

/// The sum of `term` of each element, once that is converted to `type`.
Value sum_as(Lowering& op, DataType type, const Value& x, const std::vector<int>& axes,
             const std::function<Expr(const Expr&)>& term = std::identity()) {
  return reduce_axes(op, Op::Add, type, x.shape, axes,
                     [&](const Indices& at) { return term(cast(x(at), type)); });
}

}  // namespace

Value integer_mean(Lowering& op, const Value& x, const std::vector<int>& axes) {
  Extent count = 1;
  for (const int axis : axes) count *= x.shape[axis];
  // A tensor has fewer than 2^31 elements, so 64 bits hold any sum of narrower ones.
  if (size_of(x.type) < 8) {
    const Value sum = sum_as(op, DataType::I64, x, axes);
    return op.map(x.type, sum.shape,
                  [&](const Indices& at) { return cast(sum(at) / count, x.type); });
  }
  // The sum is quotients * count + remainders, and neither of those can wrap.
  const Value quotients = sum_as(op, x.type, x, axes, [&](const Expr& y) { return y / count; });
  const Value remainders = sum_as(op, x.type, x, axes, [&](const Expr& y) { return y % count; });
  return op.map(x.type, quotients.shape, [&](const Indices& at) {
    const Expr whole = quotients(at) + remainders(at) / count;
    const Expr rest = remainders(at) % count;
    // A fraction of the other sign takes the mean towards 0.
    return whole - cast((whole > 0) & (rest < 0), x.type) + cast((whole < 0) & (rest > 0), x.type);
  });
}

Value integer_norm(Lowering& op, const Value& x, const std::vector<int>& axes) {
  // Below this an estimate's square is within 2^63 of the sum, so the wrapped sum gives their gap.
  constexpr double kLargestExactRoot = 0x1p36;
  const auto squared = [](const Expr& y) { return y * y; };
  const Value approximate = sum_as(op, DataType::F32, x, axes, squared);
  const Value wrapped = sum_as(op, DataType::I64, x, axes, squared);
  return op.map(x.type, approximate.shape, [&](const Indices& at) {
    const Expr estimate = apply(Op::Sqrt, approximate(at));
    Expr root = cast(estimate, DataType::I64);
    const auto gap = [&] { return wrapped(at) - root * root; };
    // Newton's steps end at the truncated root, or at most 2 above it.
    for (int step = 0; step < 2; ++step) root = root + gap() / max(root * 2, 1);
    for (int step = 0; step < 2; ++step) root = root - cast(gap() < 0, DataType::I64);
    return select(estimate < kLargestExactRoot, cast(root, x.type), cast(estimate, x.type));
  });
}

Value integer_log_sum(Lowering& op, const Value& x, const std::vector<int>& axes) {
  const Value approximate = sum_as(op, DataType::F32, x, axes);
  const Value wrapped = sum_as(op, DataType::I64, x, axes);
  return op.map(x.type, approximate.shape, [&](const Indices& at) {
    const Expr fits = apply(Op::Abs, approximate(at)) < 0x1p62;
    return cast(apply(Op::Log, select(fits, cast(wrapped(at), DataType::F32), approximate(at))),
                x.type);
  });
}

Value integer_log_sum_exp(Lowering& op, const Value& x, const std::vector<int>& axes) {
  const Value largest = reduce_axes(op, Op::Max, x.type, x.shape, axes, x);
  const Value sum = reduce_axes(op, Op::Add, DataType::F32, x.shape, axes, [&](const Indices& at) {
    const Expr below = cast(largest(at), DataType::U64) - cast(x(at), DataType::U64);
    return apply(Op::Exp, -cast(below, DataType::F32));
  });
  return op.map(x.type, sum.shape, [&](const Indices& at) {
    const Expr more = apply(Op::Log, max(sum(at), 1));
    const Expr down = largest(at) + cast(more, x.type);
    return select(down < 0, largest(at) + cast(apply(Op::Ceil, more), x.type), down);
  });
}

}  // namespace ocellus
