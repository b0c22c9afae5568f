// Replaying kernels against the interpreter.
#include "tests/support/layers.h"
#include "tests/support/spoiled_kernels.h"

namespace ocellus::testing {
namespace {

/// Pointwise, depthwise and pointwise again.
TestGraph three_layers() {
  TestGraph test;
  std::string x = test.input(random_tensor({1, 5, 11, 13}, 1));
  x = add_convolution(test, x, {5, 9});
  test.output(x = add_convolution(test, x, {9, 9, 3, 1, 9}));
  return test.output(add_convolution(test, x, {9, 14}));
}

TEST(KernelReplay, PassesEveryKernelThatThePlanLists) {
  const TestGraph test = small_classifier(1, 12);
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu}) {
    const ScratchFolder cache;
    SessionOptions options = on_opencl(schedule);
    options.cache_dir = cache.path();
    options.precision = schedule == Schedule::Gpu ? Precision::Fp16 : Precision::Fp32;
    const size_t kernels = Session(test.model(), options).plan(test.feed()).kernels.size();
    const Replay replay = verify_kernels(test.model(), test.feed(), options);
    EXPECT_EQ(replay.kernel, std::nullopt) << replay.schedule << ": " << replay.error;
    EXPECT_EQ(replay.checked, kernels);
    EXPECT_TRUE(replay.covers_model);
  }
}

TEST(KernelReplay, BlamesTheSpoiledKernelAndNotThoseThatReadItsResult) {
  const TestGraph test = three_layers();
  const ScratchFolder cache;
  SessionOptions options = on_opencl(Schedule::Cpu);
  options.self_check = SelfCheck::Never;
  options.cache_dir = cache.path();
  const SpoiledKernels spoiled("depthwise:", " if (work_group == 0) return;");
  const std::vector<KernelInfo> kernels = Session(test.model(), options).plan(test.feed()).kernels;
  ASSERT_EQ(kernels.size(), 3);

  const Replay replay = verify_kernels(test.model(), test.feed(), options);
  EXPECT_EQ(replay.kernel, 1);
  EXPECT_EQ(replay.nodes, kernels[1].nodes);
  EXPECT_TRUE(replay.schedule.starts_with("depthwise:")) << replay.schedule;
  EXPECT_GT(replay.error, 0.01);
  const Replay last = verify_kernels(test.model(), test.feed(), options, 2);
  EXPECT_EQ(last.kernel, std::nullopt);
  EXPECT_EQ(last.checked, 1);
}

}  // namespace
}  // namespace ocellus::testing
