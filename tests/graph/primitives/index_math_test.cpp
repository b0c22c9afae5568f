#include "graph/primitives/index_math.h"

#include "graph/primitives/reindex.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// An index, and its value at each point by plain arithmetic.
struct Tracked {
  Expr expr;
  std::function<int64_t(const Shape&)> at;
};

Tracked random_index(std::mt19937& random, const Shape& extents, int depth) {
  if (depth == 0) {
    const int id = static_cast<int>(random() % extents.size());
    return {variable(id, extents[id]), [id](const Shape& point) { return point[id]; }};
  }
  const Tracked a = random_index(random, extents, depth - 1);
  const Tracked b = random_index(random, extents, static_cast<int>(random() % depth));
  const int64_t n = 1 + static_cast<int64_t>(random() % 12);
  switch (random() % 7) {
    case 0: return {a.expr / n, [=](const Shape& p) { return floor_div(a.at(p), n); }};
    case 1:
      return {a.expr % n, [=](const Shape& p) { return a.at(p) - floor_div(a.at(p), n) * n; }};
    case 2: return {a.expr - b.expr - n, [=](const Shape& p) { return a.at(p) - b.at(p) - n; }};
    case 3:
      return {min(a.expr, b.expr + n),
              [=](const Shape& p) { return std::min(a.at(p), b.at(p) + n); }};
    case 4: return {a.expr / n * n + a.expr % n, a.at};
    default: return {a.expr * n + b.expr, [=](const Shape& p) { return a.at(p) * n + b.at(p); }};
  }
}

TEST(IndexMath, SimplifyingKeepsEveryValueAndItsRange) {
  std::mt19937 random(1);
  const Shape extents = {4, 6, 3};
  for (int round = 0; round < 2000; ++round) {
    const Tracked tracked = random_index(random, extents, 5);
    for (int64_t i = round % 5; i < 72; i += 5) {
      const Shape point = {i / 18, i / 3 % 6, i % 3};
      const Expr value =
          substitute(tracked.expr, bind_axes({index(point[0]), index(point[1]), index(point[2])}));
      ASSERT_EQ(value, index(tracked.at(point))) << "round " << round;
      ASSERT_GE(value->integer, tracked.expr->range.low);
      ASSERT_LE(value->integer, tracked.expr->range.high);
    }
  }
}

TEST(IndexMath, AReshapeAndBackLeavesNoDivision) {
  const Shape shape = {2, 3, 5, 7};
  const Indices at = variables_for(shape);
  const Shape other = {21, 10};
  EXPECT_EQ(unflatten(flatten(unflatten(flatten(at, shape), other), other), shape), at);
}

TEST(IndexMath, KnownRangesSettleBoundsTests) {
  const Expr i = variable(0, 8);
  EXPECT_EQ(within(i + 1, 9), boolean(true));
  EXPECT_EQ(i * 2 > 14, boolean(false));
  EXPECT_EQ(to_index(i, {0, 7}), i);
  EXPECT_NE(within(i + 1, 8), boolean(true));
}

TEST(Invert, RunsATransposeAndReshapeBackwards) {
  // [6, 4] read from [4, 2, 3] as x[j, i / 3, i % 3].
  const Indices at = variables_for({6, 4});
  const Indices x = variables_for({4, 2, 3});
  EXPECT_EQ(invert({at[1], at[0] / 3, at[0] % 3}, {6, 4}, {4, 2, 3}),
            (Indices{x[1] * 3 + x[2], x[0]}));
}

TEST(Invert, RefusesWhatRepeatsOrSkipsElements) {
  const Indices at = variables_for({4, 4});
  EXPECT_FALSE(invert({at[0], at[0]}, {4, 4}, {4, 4}));
  EXPECT_FALSE(invert({at[0], at[1] / 2 * 2}, {4, 4}, {4, 4}));
  EXPECT_FALSE(invert({at[0], at[1]}, {4, 4}, {4, 5}));
}

}  // namespace
}  // namespace ocellus::testing
