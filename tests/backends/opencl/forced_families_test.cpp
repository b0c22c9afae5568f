#include "tests/support/forced_family.h"
#include "tests/support/layers.h"
#include "tests/support/open_graph.h"
#include "tests/support/random_graph.h"
#include "tests/support/rounding_noise.h"

namespace ocellus::testing {
namespace {

TEST_WITH_FORCED_FAMILIES(ForcedContractions, is_full_run() ? 60U : 4U, "blocked", "direct",
                          "images", "broadcast", "tensor_cores", "pipelined", "warpgroups",
                          "patches");

TEST_P(ForcedContractions, ARandomGraphAgreesWithTheReference) {
  const TestGraph test = random_graph(500 + number());
  EXPECT_TRUE(agrees_with_reference(test, options()));
}

TEST_P(ForcedContractions, ARandomGraphIsRightAtEverySize) {
  // Every other one of these has the rank that a convolution needs.
  expect_right_at_every_size(random_open_graph(500 + 2 * number()), options());
}

TEST_WITH_FORCED_FAMILIES(ForcedAttention, is_full_run() ? 12U : 2U, "group_attention",
                          "warp_attention", "warpgroup_attention");

TEST_P(ForcedAttention, IsRightAtEverySize) {
  const int64_t features = 4 + 11 * number();
  OpenGraph open{.shapes = {{2, 3, 40, features}, {1, 3, 131, features}, {3, 3, 2, features}}};
  TestGraph& test = open.test;
  const std::string x = test.input(random_tensor(open.shapes[0], 1));
  for (const int axis : {0, 2}) (*test.graph.inputs[0].shape)[axis] = {};
  test.output(test.add("Attention", {x, test.add("Sin", {x}), test.add("Abs", {x})},
                       {{"is_causal", int64_t{number() / 2 % 2}}}));
  expect_right_at_every_size(open, options());
}

TEST_P(ForcedAttention, TakesScoresThatRiseSteeplyOrThatAMaskHides) {
  constexpr int64_t kTokens = 300;
  Values bias;
  for (int64_t query = 0; query < kTokens; ++query) {
    for (int64_t key = 0; key < kTokens; ++key) {
      const auto rising = static_cast<double>(key * (query % 7)) / 8;
      const std::array<double, 4> kinds = {rising, 500 - rising, -3e38, key < 200 ? -HUGE_VAL : 0};
      bias.push_back(kinds[query / 20 % 4]);
    }
  }
  TestGraph test;
  const std::string x = test.input(random_tensor({2, kTokens, 16}, number()));
  const std::string products =
      test.add("MatMul", {x, test.add("Transpose", {x}, {{"perm", Shape{0, 2, 1}}})});
  const std::string scores =
      test.add("Add", {products, test.constant(f32({kTokens, kTokens}, bias))});
  test.output(test.add("MatMul", {test.add("Softmax", {scores}), x}));
  EXPECT_LT(relative_error(test.run(options()), test.run(on_reference())), 2e-3);
}

TEST(KernelFamily, TakesALayerThatAnotherWouldGet) {
  TestGraph test;
  test.output(add_convolution(test, test.input(random_tensor({1, 5, 1, 2}, 1)), {5, 3}));
  const auto is_blocked = [&](const std::string& family) {
    SessionOptions options = on_opencl(Schedule::Gpu);
    options.kernel_family = family;
    return Session(test.model(), options)
        .plan(test.feed())
        .kernels.at(0)
        .schedule.starts_with("blocked");
  };
  EXPECT_TRUE(is_blocked("blocked"));
  EXPECT_FALSE(is_blocked(""));
  EXPECT_TRUE(fails_with([&] { is_blocked("block"); }, {"no kernel family 'block'", "blocked"}));
}

}  // namespace
}  // namespace ocellus::testing
