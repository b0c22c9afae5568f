// How one schedule is chosen among the families' candidates. No kernel is compiled.
#include "backends/opencl/schedule/choose.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

opencl::Target plain_gpu() {
  opencl::Capabilities device{.kind = DeviceKind::Gpu};
  device.groups.max_size = 256;
  return opencl::make_target(device, {}, Schedule::Gpu, Precision::Fp32);
}

/// The families of a convolution's schedules in their order, each named once.
std::vector<std::string> ranked_families(const opencl::Target& target, int64_t side,
                                         int64_t groups = 1) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 32, side, side}, 1));
  test.output(add_convolution(test, x, {32, 32, 3, 1, groups}));
  const Program program =
      make_plan(lower(test.graph, test.shapes()).program, traits_of(target)).program;
  const auto layer = std::ranges::find_if(program.primitives, &Primitive::contraction);
  std::vector<std::string> names;
  for (const auto& schedule : opencl::rank_schedules({program, *layer, target}, 10'000)) {
    if (names.empty() || names.back() != schedule.family) names.push_back(schedule.family);
  }
  return names;
}

using FamilyNames = std::vector<std::string>;

TEST(Candidates, APreferenceOutranksAnEstimate) {
  // Of these families only `blocked` has a cost model.
  opencl::Target target = plain_gpu();
  EXPECT_EQ(ranked_families(target, 32), (FamilyNames{"blocked", "tiled"}));
  EXPECT_EQ(ranked_families(target, 3), (FamilyNames{"tiled", "blocked"}));
  target.favourite_family = "direct";
  EXPECT_EQ(ranked_families(target, 32), (FamilyNames{"direct", "blocked", "tiled"}));
  target.forced_family = "tiled";
  EXPECT_EQ(ranked_families(target, 32), (FamilyNames{"tiled", "direct", "blocked"}));
}

TEST(Candidates, AFamilyStandsInOnlyWhenNoOtherIsLeft) {
  opencl::Target target = plain_gpu();
  EXPECT_EQ(ranked_families(target, 32, 32), FamilyNames{"depthwise"});
  target.refused_families = {"depthwise"};
  EXPECT_EQ(ranked_families(target, 32, 32), FamilyNames{"tiled"});
  target.refused_families = {"tiled"};
  EXPECT_EQ(ranked_families(target, 32), FamilyNames{"blocked"});
  target.refused_families = {"tiled", "blocked"};
  EXPECT_EQ(ranked_families(target, 32), FamilyNames{"direct"});
  target.refused_families = {"tiled", "blocked", "direct"};
  EXPECT_THROW(ranked_families(target, 32), opencl::NoFamilyLeft);
}

}  // namespace
}  // namespace ocellus::testing
