#include "graph/primitives/reindex.h"

#include <algorithm>

#include "graph/primitives/index_math.h"

namespace ocellus {
namespace {

/// Leaves the backend some variables of its own below kFirstBoundVariable.
constexpr size_t kMaxAxes = 20;

Expr find_even_division(const Refinement& space) {
  for (const Expr& node : nodes_of(space.roots)) {
    const std::optional<Extent> divisor = divisor_of(node);
    if (!divisor) continue;
    const Expr& axis = node.operand(0);
    if (axis->op == Op::Variable && axis->id < std::ssize(space.extents) &&
        exact_quotient(space.extents[axis->id], *divisor)) {
      return node;
    }
  }
  return {};
}

/// If `position` takes an axis round in a circle, the value of that axis at which it is least.
int64_t start_of_roll(const Expr& position, const Extents& extents, int axis) {
  constexpr int64_t kLongestRoll = 1024;
  if (position->sizes != nullptr || !extents[axis].is_fixed() || extents[axis] > kLongestRoll ||
      !position->depends_on(axis) ||
      substitute(position, {{axis, variable(axis, extents[axis]) + extents[axis]}}) != position)
    return 0;
  Indices point(extents.size(), index(0));
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < extents[axis]; ++i) {
    point[axis] = index(i);
    positions.push_back(substitute(position, bind_axes(point))->range.low);
  }
  return std::ranges::min_element(positions) - positions.begin();
}

}  // namespace

Refinement split_divided_axes(const Extents& extents, const Indices& roots) {
  Refinement space{as_dimensions(extents), variables_for(extents), roots};
  while (space.extents.size() < kMaxAxes) {
    const Expr division = find_even_division(space);
    if (!division) break;
    const int axis = division.operand(0)->id;
    const Extent base = divisor_of(division).value();
    space.extents[axis] = exact_quotient(space.extents[axis], base).value();
    const Expr low_digit = variable(static_cast<int>(space.extents.size()), base);
    const Bindings split = {{axis, variable(axis, space.extents[axis]) * base + low_digit}};
    space.extents.push_back(base);
    space.old_axes = substitute(space.old_axes, split);
    space.roots = substitute(space.roots, split);
  }
  return space;
}

std::optional<Indices> invert(const Indices& indices, const Extents& extents,
                              const Extents& shape) {
  if (!surely_equal(element_count(extents), element_count(shape))) return std::nullopt;
  Expr unrolled = flatten(indices, shape);
  Shape starts;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    starts.push_back(start_of_roll(unrolled, extents, axis));
    if (starts[axis] > 0)
      unrolled = substitute(unrolled, {{axis, variable(axis, extents[axis]) + starts[axis]}});
  }
  Refinement space = split_divided_axes(extents, {unrolled});
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    if (starts[axis] > 0)
      space.old_axes[axis] = (space.old_axes[axis] + starts[axis]) % extents[axis];
  }

  // The position must be a mixed-radix number whose digits are the variables.
  std::vector<std::pair<Extent, int>> digits;
  Expr rest = space.roots[0];
  for (int axis = 0; axis < std::ssize(space.extents); ++axis) {
    if (space.extents[axis].is(1)) continue;
    const auto split = split_stride(rest, axis);
    if (!split) return std::nullopt;
    digits.emplace_back(split->stride, axis);
    rest = split->rest;
  }
  if (rest != index(0)) return std::nullopt;
  const Expr position = flatten(variables_for(shape), shape);
  Bindings values;
  Extent place = 1;
  while (!digits.empty()) {
    const auto next = std::ranges::find_if(
        digits, [&](const auto& digit) { return surely_equal(digit.first, place); });
    if (next == digits.end()) return std::nullopt;
    const int axis = next->second;
    digits.erase(next);
    values[axis] = (position / place) % space.extents[axis];
    place *= space.extents[axis];
  }
  return substitute(space.old_axes, values);
}

}  // namespace ocellus
