// Kinds of layer that have a path of their own on a GPU.
#include <cmath>
#include <numbers>

#include "tests/support/forced_family.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

SessionOptions on_gpu() { return on_backend("gpu_kernels"); }

SessionOptions on_gpu_in_halves(const std::string& family = "") {
  SessionOptions options = on_gpu();
  options.precision = Precision::Fp16;
  options.kernel_family = family;
  return options;
}

/// Checks the results, and counts the kernels whose schedule has the `words`.
int64_t count_right_kernels(const TestGraph& test, const SessionOptions& options,
                            std::string_view words = "") {
  Session session(test.model(), options);
  const Outputs outputs = session.run(test.feed());
  EXPECT_LT(relative_error({outputs.begin(), outputs.end()}, test.run(on_reference())),
            options.precision == Precision::Fp32 ? 1e-5 : 3e-3);
  return std::ranges::count_if(session.plan(test.feed()).kernels, [&](const KernelInfo& kernel) {
    return kernel.schedule.find(words) != std::string::npos;
  });
}

std::string add_volume_layer(TestGraph& test, const std::string& x, const Convolution& layer) {
  const int64_t depth = layer.depth / layer.groups;
  const Shape shape = {layer.channels, depth, 3, layer.taps, layer.taps};
  const int64_t pad = layer.taps / 2;
  return test.add("Conv", {x, add_weights(test, shape, element_count(shape) / layer.channels)},
                  {{"pads", Shape{1, pad, pad, 1, pad, pad}},
                   {"strides", Shape(3, layer.stride)},
                   {"group", layer.groups}});
}

TEST(GpuLayers, FramesOfOpenSizeMoveInVectorsWhetherTheirRowsAreAlignedOrNot) {
  TestGraph test;
  std::vector<std::string> planes;
  for (unsigned i = 0; i < 3; ++i) {
    planes.push_back(test.input(random_tensor({1024, 1280, 1}, i, DataType::U8)));
    for (const int axis : {0, 1}) (*test.graph.inputs[i].shape)[axis] = {};
  }
  const std::string pixels = test.add("Concat", planes, {{"axis", 2}});
  const std::string wide = test.add("Concat", {planes[0], planes[1]}, {{"axis", 1}});
  test.output(pixels).output(test.add("Cast", {wide}, {{"to", 1}})).output(wide);
  Session session(test.model(), on_gpu());
  for (const KernelInfo& kernel : session.plan(test.feed()).kernels)
    EXPECT_FALSE(kernel.schedule.ends_with("vectors of 1")) << kernel.schedule;
  for (const Shape& shape : {Shape{48, 640, 1}, {37, 643, 1}, {5, 602, 1}, {3, 3, 1}}) {
    for (unsigned i = 0; i < 3; ++i) test.inputs[i] = random_tensor(shape, i, DataType::U8);
    const Outputs outputs = session.run(test.feed());
    EXPECT_TRUE(all_agree({outputs.begin(), outputs.end()}, test.run(on_reference())));
  }
}

TEST(GpuLayers, ChannelsThatShareTheirParametersInTensStayInVectors) {
  TestGraph test;
  const std::string scales =
      test.add("Expand", {test.input(random_tensor({4, 1}, 1)), test.constant(i64({4, 10}))});
  test.output(test.add("Mul", {test.input(random_tensor({4000, 40}, 2)),
                               test.add("Reshape", {scales, test.constant(i64({40}))})}));
  EXPECT_EQ(count_right_kernels(test, on_gpu(), "vectors of 4"), 1);
}

TEST(GpuLayers, ALargeTransposeStoresVectors) {
  EXPECT_EQ(count_right_kernels(single_node("Transpose", {random_tensor({2, 72, 1201}, 1)},
                                            {{"perm", Shape{0, 2, 1}}}),
                                on_gpu(), "vectors of 4"),
            1);
}

TEST(GpuLayers, AShortTransformOfAConstantSeldomHasABinOfExactlyZero) {
  // Kokoro takes each bin's angle as atan(y / x), and one NaN there spoils all of its sound.
  constexpr int64_t kLevels = 4000;
  constexpr int64_t kPoints = 20;
  Values window;
  for (int64_t i = 0; i < kPoints; ++i)
    window.push_back(std::pow(std::sin(std::numbers::pi * static_cast<double>(i) / kPoints), 2));
  Values signal;
  for (const double level : to_doubles(random_tensor({kLevels}, 1)))
    signal.insert(signal.end(), kPoints, level);
  TestGraph test;
  test.output(test.add("STFT", {test.input(f32({1, kLevels * kPoints, 1}, signal)),
                                test.constant(filled({}, kPoints, DataType::I64)),
                                test.constant(f32({kPoints}, window))}));
  const Values parts = to_doubles(test.run(on_gpu())[0]);
  int64_t zeros = 0;
  for (size_t i = 0; i < parts.size(); i += 2) zeros += parts[i] == 0 && parts[i + 1] == 0 ? 1 : 0;
  EXPECT_LT(zeros, kLevels / 50);
}

TEST(GpuLayers, DepthwiseLayersAreRightWhateverDividesTheirChannels) {
  TestGraph test;
  for (const Convolution& layer :
       {Convolution{96, 96, 7, 1, 96}, {144, 144, 3, 2, 144}, {42, 42, 5, 1, 42}})
    test.output(
        add_convolution(test, test.input(random_tensor({3, layer.depth, 9, 13}, 1)), layer));
  const std::string video = test.input(random_tensor({2, 24, 4, 7, 6}, 2));
  test.output(add_volume_layer(test, video, {24, 24, 3, 1, 24}));
  EXPECT_GE(count_right_kernels(test, on_gpu(), "depthwise"), 3);
}

TEST(GpuLayers, RecurrentLayersAreRightWithAndWithoutWholeVectorsOfWeights) {
  TestGraph test;
  const std::string x = test.input(random_tensor({5, 2, 6}, 1));
  for (const auto& [op, gates, size] : {std::tuple("LSTM", 4, 72), {"GRU", 3, 20}, {"RNN", 1, 7}}) {
    test.output(test.add(op,
                         {x, add_weights(test, {2, gates * size, 6}, 6),
                          add_weights(test, {2, gates * size, size}, size)},
                         {{"direction", "bidirectional"}}));
  }
  EXPECT_GT(count_right_kernels(test, on_gpu(), "sequences"), 0);
}

TEST(GpuLayers, HeadsOfUpTo256FeaturesAreFusedOnHopper) {
  if (const std::string lack = lack_for("warpgroup_attention"); !lack.empty()) GTEST_SKIP() << lack;
  for (const auto& [tokens, features] : {std::pair(70, 160), {131, 256}, {40, 202}}) {
    EXPECT_EQ(count_right_kernels(small_transformer(tokens, features, true), on_gpu_in_halves(),
                                  "attention by warpgroups"),
              1)
        << features;
  }
  // The other families must take such a head too, as the self-check may refuse that one.
  for (const char* family : {"warp_attention", "attention"})
    count_right_kernels(small_transformer(20, 256, true), on_gpu_in_halves(family));
}

TEST_WITH_FORCED_FAMILIES(CopiedOperands, 2U, "tensor_cores", "pipelined", "warpgroups", "patches");

TEST_P(CopiedOperands, AreZeroBeforeAVideosFirstFrameAndAfterItsLast) {
  TestGraph test;
  std::string x = test.input(random_tensor({2, 3, 5, 21, 18}, 1));
  for (const Convolution& layer : {Convolution{3, 32, 7, 2}, {32, 24, 3}, {24, 40, 3, 2}})
    x = test.add("Relu", {add_volume_layer(test, x, layer)});
  count_right_kernels(test.output(x), options());
}

TEST_P(CopiedOperands, ComeFromBothLayersOfASum) {
  TestGraph test;
  const std::string x =
      add_convolution(test, test.input(random_tensor({2, 8, 15, 13}, 1)), {8, 72});
  const std::string narrow = test.add("Relu", {add_convolution(test, x, {72, 24, 3, 2})});
  const std::string branch = add_convolution(test, narrow, {24, 80});
  test.output(
      test.add("Relu", {test.add("Add", {branch, add_convolution(test, x, {72, 80, 1, 2})})}));
  count_right_kernels(test, options());
}

TEST_P(CopiedOperands, MayBothBeComputed) {
  // Heads of 264 features are not fused.
  const int64_t pipelined =
      count_right_kernels(small_transformer(136, 264, true), options(), "pipelined");
  if (family() == "pipelined" || family() == "warpgroups") {
    EXPECT_GE(pipelined, 4);
  }
}

}  // namespace
}  // namespace ocellus::testing
