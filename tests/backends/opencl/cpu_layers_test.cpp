// The forms that a CPU's kernels take for unusual layers, against the reference backend.
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

class CpuLayers : public ::testing::Test {
 protected:
  void SetUp() override {
    if (Session(doubler(), on_opencl()).device().kind != DeviceKind::Cpu)
      GTEST_SKIP() << "needs a CPU as the default device";
  }

  /// Checks the results, and counts the kernels whose schedule has these words.
  static int64_t run_and_count(const TestGraph& test, std::string_view words) {
    Session session(test.model(), on_opencl());
    const Outputs outputs = session.run(test.feed());
    EXPECT_TRUE(all_agree({outputs.begin(), outputs.end()}, test.run(on_reference())));
    return std::ranges::count_if(session.plan(test.feed()).kernels, [&](const KernelInfo& kernel) {
      return kernel.schedule.find(words) != std::string::npos;
    });
  }
};

TEST_F(CpuLayers, FewChannelsFillTheirVectorsWithDepths) {
  TestGraph test;
  const std::string x = add_convolution(test, test.input(random_tensor({2, 2, 9, 37}, 1)), {2, 32});
  test.output(add_convolution(test, x, {32, 1, 5}))
      .output(add_convolution(test, x, {32, 3, 3, 2}))
      .output(add_convolution(test, x, {32, 2}))
      .output(add_convolution(test, x, {32, 8, 3, 1, 8}));
  EXPECT_EQ(run_and_count(test, "depths in a vector"), 4);
}

TEST_F(CpuLayers, APictureIsStagedInItsOwnLayoutAtEverySize) {
  for (const bool is_planar : {true, false}) {
    const auto picture = [&](int64_t rows, int64_t columns) {
      return random_tensor(is_planar ? Shape{1, 3, rows, columns} : Shape{1, rows, columns, 3}, 1);
    };
    TestGraph test;
    std::string x = test.input(picture(21, 83));
    if (!is_planar) x = test.add("Transpose", {x}, {{"perm", Shape{0, 3, 1, 2}}});
    test.output(add_convolution(test, x, {3, 20, 5, 2}));
    const std::string_view staging = is_planar ? "by planes" : "by rows";
    EXPECT_EQ(run_and_count(test, staging), 1);

    (*test.graph.inputs[0].shape)[is_planar ? 3 : 2] = {};
    Session session(test.model(), on_opencl());
    for (const int64_t columns : {50, 64, 17, 3}) {
      test.inputs[0] = picture(21, columns);
      EXPECT_TRUE(all_agree({session.run(test.feed())[0]}, test.run(on_reference()))) << columns;
    }
  }
}

TEST_F(CpuLayers, APointwiseLayerReadsAPrimeNumberOfPixelsInPlace) {
  TestGraph test;
  const std::string x =
      add_convolution(test, test.input(random_tensor({1, 7, 1, 101}, 1)), {7, 48});
  test.output(test.add("Add", {x, add_convolution(test, x, {48, 48})}));
  EXPECT_EQ(run_and_count(test, "in place"), 2);
}

TEST_F(CpuLayers, AnAtrousLayerPassesOverItsPaddingAtEverySize) {
  for (const auto& [dilation, stride, depth, channels] :
       {std::tuple(11, 1, 21, 70), {12, 2, 1024, 19}, {30, 1, 40, 70}}) {
    TestGraph test;
    const std::string x =
        add_convolution(test, test.input(random_tensor({2, 3, 15, 17}, 1)), {3, depth});
    test.output(test.add("Conv", {x, add_weights(test, {channels, depth, 3, 3}, 9 * depth)},
                         {{"dilations", Shape{dilation, dilation + 1}},
                          {"strides", Shape{1, stride}},
                          {"pads", Shape{dilation, dilation + 1, dilation, dilation + 1}}}));
    EXPECT_EQ(run_and_count(test, "by taps"), 1) << dilation;

    (*test.graph.inputs[0].shape)[2] = (*test.graph.inputs[0].shape)[3] = {};
    Session session(test.model(), on_opencl());
    for (const int64_t side : {13, 33, 2}) {
      test.inputs[0] = random_tensor({2, 3, side, side + 1}, 2);
      EXPECT_TRUE(all_agree({session.run(test.feed())[0]}, test.run(on_reference()))) << side;
    }
  }
}

TEST_F(CpuLayers, AProductTransposesItsSecondInput) {
  for (const int64_t depth : {21, 1024}) {
    const TestGraph test = single_node(
        "Gemm", {random_tensor({53, depth}, 1), random_tensor({37, depth}, 2)}, {{"transB", 1}});
    EXPECT_EQ(run_and_count(test, "transposed weights"), 1);
  }
}

TEST_F(CpuLayers, ADepthwiseLayerInThreeDimensionsHasItsChannelsInVectors) {
  TestGraph test;
  const std::string sums = test.add(
      "Conv",
      {test.input(random_tensor({2, 19, 5, 6, 7}, 1)), add_weights(test, {19, 1, 3, 3, 2}, 18)},
      {{"group", 19}, {"pads", Shape{1, 1, 0, 2, 1, 1}}, {"strides", Shape{2, 1, 1}}});
  test.output(test.add("Relu", {sums}));
  EXPECT_EQ(run_and_count(test, "depthwise"), 3);
  EXPECT_TRUE(all_agree(test.run(on_host()), test.run(on_reference())));
}

TEST_F(CpuLayers, AttentionTakesRaggedBlocksOfKeysAndWideHeads) {
  for (const auto& [queries, keys, features] :
       {std::tuple(49, 49, 32), {1, 291, 20}, {13, 150, 330}}) {
    TestGraph test;
    std::vector<std::string> inputs;
    for (const Shape& shape : {Shape{1, 2, queries, features}, Shape{1, 2, keys, features},
                               Shape{1, 2, keys, features}, Shape{queries, keys}})
      inputs.push_back(test.input(random_tensor(shape, inputs.size())));
    test.output(test.add("Attention", inputs));
    EXPECT_EQ(run_and_count(test, "staged attention"), 1) << features;
    EXPECT_TRUE(all_agree(test.run(on_host()), test.run(on_reference()))) << features;
  }
}

TEST_F(CpuLayers, AttentionPassesOverWholeBlocksOfMaskedKeys) {
  constexpr int64_t kKeys = 600;
  // The first query sees no key, the second only the last, and the third only the first.
  Values mask(3 * kKeys, -HUGE_VAL);
  mask[2 * kKeys - 1] = mask[2 * kKeys] = 0;
  const TestGraph test = single_node(
      "Attention", {random_tensor({1, 1, 3, 16}, 1), random_tensor({1, 1, kKeys, 16}, 2),
                    counting({1, 1, kKeys, 16}), f32({3, kKeys}, mask)});
  Values expected(3 * 16, 0);
  for (int channel = 0; channel < 16; ++channel) {
    expected[16 + channel] = 16 * (kKeys - 1) + channel;
    expected[32 + channel] = channel;
  }
  EXPECT_TRUE(near(test.run(on_opencl())[0], f32({1, 1, 3, 16}, expected)));
}

}  // namespace
}  // namespace ocellus::testing
