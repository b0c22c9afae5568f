#include "tests/support/layers.h"
#include "tests/support/random_graph.h"

namespace ocellus::testing {
namespace {

using RandomGraph = ::testing::TestWithParam<unsigned>;
INSTANTIATE_TEST_SUITE_P(, RandomGraph, ::testing::Range(0U, is_full_run() ? 300U : 10U));

TEST_P(RandomGraph, BothSchedulesAgreeWithTheReference) {
  const TestGraph test = random_graph(GetParam());
  const std::vector<Tensor> expected = test.run(on_reference());
  EXPECT_TRUE(all_agree(test.run(on_opencl(Schedule::Cpu)), expected));
  EXPECT_TRUE(all_agree(test.run(on_opencl(Schedule::Gpu)), expected));
}

/// ctest runs these under Oclgrind, which reports accesses out of bounds and races. Every tensor is
/// an output too, as that gives it a buffer of its own, whose bounds Oclgrind knows.
class Simulated : public ::testing::TestWithParam<unsigned> {
 protected:
  static void check(TestGraph test) {
    for (const bool exposes_all : {false, true}) {
      for (size_t i = 0; exposes_all && i < test.graph.nodes.size(); ++i)
        test.output(test.graph.nodes[i].outputs[0]);
      const std::vector<Tensor> expected = test.run(on_reference());
      EXPECT_TRUE(all_agree(test.run(on_opencl(Schedule::Cpu)), expected));
      EXPECT_TRUE(all_agree(test.run(on_opencl(Schedule::Gpu)), expected));
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Simulated, ::testing::Range(0U, is_full_run() ? 60U : 6U));

TEST_P(Simulated, RandomGraphRunsClean) {
  if (list_devices().at(0).platform != "Oclgrind") GTEST_SKIP() << "needs Oclgrind";
  check(random_graph(1000 + GetParam(), 8, 18));
}

TEST(SimulatedOnce, FusedLayersAndSelectionRunClean) {
  TestGraph test = small_classifier(1, 7);
  const std::vector<std::string> kept = test.add_many(
      2, "SelectBoxes", {test.input(random_tensor({40, 4}, 1)), test.input(random_tensor({40}, 2))},
      {{"capacity", 5}});
  const std::string grey = test.input(random_tensor({1, 9, 38, 1}, 3, DataType::U8));
  test.output(kept[0]).output(test.add_many(2, "GaussianPyramid", {grey})[1]);
  test.output(add_convolution(test, test.input(random_tensor({1, 33, 11, 12}, 4)), {33, 31, 3}));
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu, Schedule::Mobile})
    EXPECT_TRUE(all_agree(test.run(on_opencl(schedule)), test.run(on_reference())));
}

TEST(SimulatedOnce, RegisterTilesRunClean) {
  const TestGraph test = small_classifier(1, 7);
  for (const char* family : {"direct", "images"}) {
    SessionOptions options = on_opencl(Schedule::Mobile);
    options.kernel_family = family;
    EXPECT_TRUE(all_agree(test.run(options), test.run(on_reference())));
  }
}

TEST_P(Simulated, VisionOperatorsRunClean) {
  const int64_t n = GetParam();
  TestGraph test;
  const std::string image =
      test.input(random_tensor({1, 3 + n % 7, 2 + n % 11, 1 + n % 5}, 1, DataType::U8));
  const std::string level = test.add_many(2, "GaussianPyramid", {image},
                                          {{"border", n % 2 == 0 ? "constant" : "reflect101"}})[1];
  const std::array<std::string, 3> samplings = {"half_pixel", "tensorflow", "acl"};
  test.output(test.add("CropResize", {level, test.input(random_tensor({3, 4}, GetParam()))},
                       {{"size", Shape{3, 5}},
                        {"sampling", samplings[n % 3]},
                        {"antialias", int64_t{n % 6 == 0 ? 1 : 0}}}));
  check(test);
}

}  // namespace
}  // namespace ocellus::testing
