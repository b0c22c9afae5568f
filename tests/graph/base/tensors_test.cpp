#include <cmath>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
    const float value = to_float({static_cast<std::uint16_t>(bits)});
    ASSERT_TRUE(std::isnan(value) || to_half(value).bits == bits) << bits;
  }
  EXPECT_EQ(to_float({0x3c00}), 1);
  EXPECT_EQ(to_float({0x0001}), 0x1p-24);
  EXPECT_EQ(to_float({0xfbff}), -65504);
}

TEST(Half, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(to_float(to_half(2049)), 2048);
  EXPECT_EQ(to_float(to_half(2051)), 2052);
  EXPECT_EQ(to_float(to_half(65519)), 65504);
  EXPECT_EQ(to_float(to_half(65520)), INFINITY);
}

TEST(TensorView, RefusesBadShapesAndTheWrongType) {
  const float value = 0;
  EXPECT_TRUE(fails_with([&] { return TensorView(&value, {-1}); }, {"negative"}));
  EXPECT_TRUE(fails_with([&] { return TensorView(&value, {1 << 20, 1 << 20}); }, {"limit"}));
  EXPECT_TRUE(fails_with([&] { return TensorView(DataType::F32, nullptr, {1}); }, {"null"}));
  EXPECT_TRUE(fails_with([&] { return TensorView(&value, {}).values<int>(); }, {"f32", "i32"}));
}

}  // namespace
}  // namespace ocellus::testing
