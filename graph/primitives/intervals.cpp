#include "graph/primitives/intervals.h"

#include <algorithm>

namespace ocellus {
namespace {

/// How many tensors back a value is followed, which bounds the recursion.
constexpr int kMostTensorsBack = 32;
/// A larger constant is a layer's weights, which are not worth reading for this.
constexpr int64_t kMostScannedElements = 1 << 20;
/// Doubles hold every integer up to here.
constexpr Interval kExactIntegers = {-0x1p53, 0x1p53};

Interval range_of_type(DataType type) {
  if (type == DataType::F16) return kHalfRange;
  if (is_float(type) || size_of(type) == 8) return {};
  return {static_cast<double>(lowest(type)->integer), static_cast<double>(highest(type)->integer)};
}

/// Integers wrap, and may then be anything.
Interval unless_wrapped(const Interval& exact, DataType type) {
  if (is_float(type)) return exact;
  const Interval whole = range_of_type(type);
  const bool fits = exact.lies_within(whole) && exact.lies_within(kExactIntegers) &&
                    (type != DataType::U64 || exact.low >= 0);
  return fits ? exact : whole;
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval multiplied(const Interval& a, const Interval& b) {
  // An end at infinity is never reached, so 0 times it is 0.
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval of_binary(const ExprNode& node, const Interval& a, const Interval& b) {
  const bool is_logic = node.type == DataType::Bool;
  switch (node.op) {
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Sub: return {a.low - b.high, a.high - b.low};
    case Op::Mul: return multiplied(a, b);
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Less: return {a.high < b.low ? 1.0 : 0.0, a.low < b.high ? 1.0 : 0.0};
    case Op::And: return is_logic ? Interval{0, std::min(a.high, b.high)} : Interval();
    case Op::Or:
    case Op::Xor: return is_logic ? Interval{0, std::max(a.high, b.high)} : Interval();
    case Op::Rem:
      if (is_float(node.type) || b.low <= 0) return {};
      return {a.low >= 0 ? 0 : 1 - b.high, b.high - 1};
    case Op::Div:
      if (b.low <= 0) return {};
      if (is_float(node.type)) return multiplied(a, {1 / b.high, 1 / b.low});
      return {std::trunc(std::min(a.low / b.low, 0.0)), std::trunc(std::max(a.high / b.low, 0.0))};
    default: return {};
  }
}

}  // namespace

Intervals::Intervals(const Program& program) : program_(program), writers_(program.tensors.size()) {
  for (size_t position = 0; position < program.primitives.size(); ++position)
    writers_[program.primitives[position].output].push_back(position);
}

Interval Intervals::of(const Expr& expr) {
  if (expr->is_index)
    return {static_cast<double>(expr->range.low), static_cast<double>(expr->range.high)};
  if (const auto known = expressions_.find(expr); known != expressions_.end()) return known->second;
  const Interval found = unless_wrapped(derive(expr), expr->type);
  return expressions_[expr] = found;
}

Interval Intervals::derive(const Expr& expr) {
  const auto operand = [&](size_t position) { return of(expr.operand(position)); };
  switch (expr->op) {
    case Op::Literal: {
      const double value = is_float(expr->type) ? expr->real : static_cast<double>(expr->integer);
      return std::isfinite(value) ? Interval{value, value} : Interval();
    }
    case Op::Load: return of(expr->id);
    case Op::Exp: return {0, HUGE_VAL};
    case Op::Tanh: return {-1, 1};
    case Op::Cast: {
      // A NaN becomes 0, and any number but 0 becomes true.
      const bool is_kept = is_float(expr->type) ||
                           (!is_float(expr.operand(0)->type) && expr->type != DataType::Bool);
      return is_kept ? operand(0) : Interval();
    }
    case Op::Select: return operand(0).high == 0 ? operand(2) : hull(operand(1), operand(2));
    case Op::Reduce: {
      const bool picks = expr->fold == Op::Min || expr->fold == Op::Max;
      return picks && operand(1).low > 0 ? operand(0) : Interval();
    }
    default:
      return expr->operands.size() == 2 ? of_binary(*expr, operand(0), operand(1)) : Interval();
  }
}

Interval Intervals::of(TensorId tensor) {
  const Interval whole = range_of_type(program_.tensors[tensor].type);
  // A writer that reads another part of its own output finds this entry.
  const auto [entry, is_new] = tensors_.try_emplace(tensor, whole);
  if (!is_new || depth_ == kMostTensorsBack) return entry->second;
  ++depth_;
  const Interval found = derive(tensor);
  --depth_;
  return tensors_[tensor] = found.lies_within(whole) ? found : whole;
}

Interval Intervals::derive(TensorId tensor) {
  if (const std::optional<Tensor>& data = program_.tensors[tensor].data) {
    if (data->size() == 0 || data->size() > kMostScannedElements) return {};
    const std::vector<double> values = to_doubles(*data);
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return {};
    const auto [low, high] = std::ranges::minmax(values);
    return {low, high};
  }
  std::optional<Interval> all;
  for (const size_t position : writers_[tensor]) {
    const Primitive& writer = program_.primitives[position];
    const Interval own = writer.is_special() ? Interval() : of(writer.value);
    all = hull(own, all.value_or(own));
  }
  return all.value_or(Interval());
}

}  // namespace ocellus
