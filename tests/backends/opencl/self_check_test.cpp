// The self-check, on a driver that spoils one family's kernels.
#include "backends/difference.h"
#include "backends/opencl/driver/api.h"
#include "backends/opencl/schedule/family.h"
#include "tests/support/layers.h"
#include "tests/support/spoiled_kernels.h"

namespace ocellus::testing {
namespace {

const std::string kSkipsAGroup = " if (work_group == 0) return;";
const std::string kDoesNotBuild = " no_such_function();";
const std::string kMaps = "[0-9]+ (items|teams)";

SessionOptions checked(Schedule schedule) {
  SessionOptions options = on_opencl(schedule);
  options.self_check = SelfCheck::Always;
  return options;
}

TestGraph two_convolutions() {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 9, 11, 13}, 77));
  test.output(add_convolution(test, x, {9, 9, 3, 1, 9}));
  return test.output(add_convolution(test, x, {9, 14}));
}

/// The warnings of a run, which must give the right answer.
std::string warnings_of(const TestGraph& test, const SessionOptions& options) {
  const std::vector<Tensor> expected = test.run(on_reference());
  return log_of([&] { EXPECT_TRUE(all_agree(test.run(options), expected)); }, LogLevel::Warning);
}

TEST(SelfCheck, LeavesNoTraceInTheCounters) {
  const TestGraph test = two_convolutions();
  Session session(test.model(), checked(Schedule::Cpu));
  session.run(test.feed());
  const SessionCounters counters = session.counters();
  EXPECT_EQ(std::tuple(counters.programs_compiled, counters.uploads, counters.waits),
            std::tuple(1, 1, 1));
}

struct Spoiling {
  std::string family;
  Schedule style;
  std::string text;
};

const std::vector<Spoiling> kSpoilings = {{"staged", Schedule::Cpu, kSkipsAGroup},
                                          {"staged", Schedule::Cpu, kDoesNotBuild},
                                          {"depthwise", Schedule::Cpu, kSkipsAGroup},
                                          {"direct", Schedule::Mobile, kSkipsAGroup},
                                          {"tiled", Schedule::Gpu, kDoesNotBuild}};

using SpoiledFamily = ::testing::TestWithParam<size_t>;
INSTANTIATE_TEST_SUITE_P(, SpoiledFamily, ::testing::Range(size_t{0}, kSpoilings.size()));

TEST_P(SpoiledFamily, IsReplacedAndNamed) {
  const auto& [family, style, text] = kSpoilings[GetParam()];
  SessionOptions options = checked(style);
  options.kernel_family = family;
  const SpoiledKernels spoiled(family + ":", text);
  const std::string warnings = warnings_of(two_convolutions(), options);
  EXPECT_NE(warnings.find("'" + family + "' fails the self-check"), std::string::npos) << warnings;
  EXPECT_EQ(warnings.find("fails the self-check"), warnings.rfind("fails the self-check"));
  EXPECT_EQ(warnings.find("on the host"), std::string::npos);
}

TEST(SelfCheck, WithoutItASpoiledFamilyIsUsed) {
  SessionOptions options = on_opencl(Schedule::Cpu);
  options.kernel_family = "depthwise";
  options.self_check = SelfCheck::Never;
  const SpoiledKernels spoiled("depthwise:", kDoesNotBuild);
  EXPECT_TRUE(fails_with([&] { two_convolutions().run(options); }, {"refused the kernels"}));
}

TEST(SelfCheck, VerdictsAreCachedForOtherModels) {
  const ScratchFolder cache;
  SessionOptions options = checked(Schedule::Cpu);
  options.kernel_family = "depthwise";
  options.cache_dir = cache.path();
  {
    const SpoiledKernels spoiled("depthwise:", kSkipsAGroup);
    warnings_of(two_convolutions(), options);
  }
  int programs = 0;
  driver.edit_source = [&](std::string&) { ++programs; };
  EXPECT_EQ(warnings_of(two_convolutions(), options), "");
  EXPECT_EQ(programs, 0);
  TestGraph other = two_convolutions();
  other.output(other.add("Neg", {other.graph.outputs[0].name}));
  EXPECT_NE(warnings_of(other, options).find("'depthwise' fails"), std::string::npos);
  EXPECT_EQ(programs, 1);
  driver.edit_source = {};
}

TEST(SelfCheck, AWantOfMemoryIsAnErrorAndNoVerdict) {
  const TestGraph test = two_convolutions();
  const ScratchFolder cache;
  SessionOptions options = checked(Schedule::Cpu);
  options.cache_dir = cache.path();
  Session session(test.model(), options);
  driver.failing_function = "clCreateBuffer";
  driver.calls_left = 0;
  driver.failures = 1000;
  driver.failing_status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  const std::string first = log_of(
      [&] { EXPECT_TRUE(fails_with([&] { session.run(test.feed()); }, {"out of device memory"})); },
      LogLevel::Warning);
  driver.failing_function = {};
  driver.failures = 1;
  driver.failing_status = CL_OUT_OF_RESOURCES;
  EXPECT_EQ(first, "");
  EXPECT_EQ(log_of([&] { session.run(test.feed()); }, LogLevel::Warning), "");
  EXPECT_EQ(warnings_of(test, options), "");
}

TEST(SelfCheck, AFamilyThatMetAnErrorIsBackInTheNextSession) {
  const TestGraph test = two_convolutions();
  const ScratchFolder cache;
  SessionOptions options = checked(Schedule::Cpu);
  options.cache_dir = cache.path();
  options.kernel_family = "staged";
  {
    const SpoiledKernels spoiled("staged:", kDoesNotBuild);
    EXPECT_NE(warnings_of(test, options).find("'staged' fails"), std::string::npos);
  }
  const PlanInfo plan = Session(test.model(), options).plan(test.feed());
  EXPECT_TRUE(std::ranges::any_of(plan.kernels, [](const KernelInfo& kernel) {
    return kernel.schedule.starts_with("staged:");
  }));
}

TEST(SelfCheck, SeesTheScheduleOfALayerThatFillsTheDevice) {
  // On so many units a small case gets tiles of one pixel, and this layer larger ones.
  const PretendedDevice device("ARM Platform", "Mali-G610");
  device.answer(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint{8});
  device.answer(CL_DEVICE_IMAGE_SUPPORT, cl_bool{CL_FALSE});
  TestGraph test;
  test.output(add_convolution(test, test.input(random_tensor({1, 4, 64, 64}, 1)), {4, 32}));
  const SpoiledKernels spoiled("direct: tile [2-8]x", kSkipsAGroup);
  EXPECT_NE(warnings_of(test, checked(Schedule::Mobile)).find("'direct' fails"), std::string::npos);
}

TEST(SelfCheck, WithNoFamilyLeftTheHostRunsTheModel) {
  TestGraph test;
  const std::string x = test.add("Relu", {test.input(random_tensor({4, 5}, 1))});
  // The count of NonZero is a graph break, so tensors on the device pass from region to region.
  const std::string places = test.add("NonZero", {x});
  test.output(test.add("GatherND", {x, test.add("Transpose", {places})}));
  const SpoiledKernels spoiled(kMaps, kDoesNotBuild);
  const std::string warnings = warnings_of(test, checked(Schedule::Gpu));
  EXPECT_NE(warnings.find("'map' fails"), std::string::npos);
  EXPECT_NE(warnings.find("on the host"), std::string::npos);
}

TEST(SelfCheck, CompetingFamiliesAreTimedOnce) {
  const ScratchFolder cache;
  SessionOptions options = checked(Schedule::Mobile);
  options.cache_dir = cache.path();
  const std::string first = log_of([&] { two_convolutions().run(options); });
  EXPECT_NE(first.find("the direct kernels take"), std::string::npos);
  EXPECT_NE(first.find("the images kernels take"), std::string::npos);
  TestGraph other;
  other.output(add_convolution(other, other.input(random_tensor({1, 4, 5, 6}, 1)), {4, 7}));
  EXPECT_EQ(log_of([&] { other.run(options); }).find("kernels take"), std::string::npos);
}

TEST(SelfTest, ChecksEveryFamilyThatRunsAndNamesASpoiledOne) {
  const SpoiledKernels spoiled("heap sort", kSkipsAGroup);
  SelfTest test;
  log_of([&] { test = self_test(on_opencl(Schedule::Cpu)); });
  EXPECT_FALSE(test.passed());
  for (const FamilyCheck& check : test.checks)
    EXPECT_EQ(check.passed, check.family != "sort") << check.family << ": " << check.problem;
  for (const opencl::Family* family : opencl::families()) {
    EXPECT_NE(std::ranges::count(test.checks, family->name, &FamilyCheck::family) > 0,
              std::ranges::count(test.unused_families, family->name) > 0);
  }
  for (const char* name : {"map", "staged", "depthwise", "attention", "pyramid", "pyramid_halving",
                           "recurrence", "selection", "sort"})
    EXPECT_EQ(std::ranges::count(test.unused_families, name), 0) << name;
  // A GPU's items have too little private memory for it.
  EXPECT_EQ(std::ranges::count(test.unused_families, "winograd") == 0,
            test.device.kind == DeviceKind::Cpu);
  EXPECT_GE(test.layers.size(), 8U);
  for (const LayerSpeed& layer : test.layers) EXPECT_GT(layer.operations, 0) << layer.layer;
}

TEST(LargestDifference, IsRelativeForFloatsAndSeesWhatIsNotFinite) {
  EXPECT_EQ(largest_difference(f32({2}, {-9, 1}), f32({2}, {-8, 1})), 0.125);
  EXPECT_EQ(largest_difference(i64({100, 3}), i64({100, 1})), 2);
  EXPECT_EQ(largest_difference(f32({2}, {NAN, HUGE_VAL}), f32({2}, {NAN, HUGE_VAL})), 0);
  EXPECT_EQ(largest_difference(f32({2}, {NAN, 1}), f32({2}, {1, 1})), HUGE_VAL);
  EXPECT_EQ(largest_difference(f32({1}, {1}), f32({1}, {0})), HUGE_VAL);
}

}  // namespace
}  // namespace ocellus::testing
