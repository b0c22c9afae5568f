#include "backends/difference.h"

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// Eight rows of four coordinates and a score.
Tensor boxes_with_score(double score) {
  Values rows;
  for (int row = 0; row < 8; ++row) rows.insert(rows.end(), {100, 200, 300, 400, score});
  return f32({8, 5}, rows);
}

TEST(HalfTolerance, SeesAWrongScoreBesideCoordinates) {
  EXPECT_FALSE(all_agree({boxes_with_score(0)}, {boxes_with_score(0.5)}, Precision::Fp16));
  EXPECT_TRUE(all_agree({boxes_with_score(0.502)}, {boxes_with_score(0.5)}, Precision::Fp16));
  EXPECT_EQ(largest_difference(boxes_with_score(0.25), boxes_with_score(0.5)), 0.5);
}

TEST(HalfTolerance, IsNotWidenedByAnOutlier) {
  EXPECT_FALSE(
      all_agree({f32({5}, {1e4, 1, 1, 1, 2})}, {f32({5}, {1e4, 1, 1, 1, 1})}, Precision::Fp16));
}

TEST(HalfTolerance, BearsASumThatCancels) {
  EXPECT_TRUE(all_agree({f32({5}, {1, -1, 1, -1, 0.002})}, {f32({5}, {1, -1, 1, -1, 0.0001})},
                        Precision::Fp16));
}

TEST(HalfTolerance, BearsASumThatCancelsInALargeChannelAmongSmallOnes) {
  const auto head = [](double first) {
    Values rows(12 * 20, 0.001);
    for (int row = 0; row < 12; ++row) rows[row * 20] = rows[row * 20 + 1] = 1;
    rows[0] = first;
    return f32({12, 20}, rows);
  };
  EXPECT_TRUE(all_agree({head(0.002)}, {head(0.0001)}, Precision::Fp16));
}

}  // namespace
}  // namespace ocellus::testing
