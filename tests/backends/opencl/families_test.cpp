// Every kernel family under schedules that are not its first choice, as the tuner may take them.
#include <set>

#include "tests/support/by_hand.h"
#include "tests/support/forced_family.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

TestGraph dense_layers() {
  TestGraph test;
  std::string x = add_convolution(test, test.input(random_tensor({2, 19, 13, 22}, 1)), {19, 42, 3});
  x = add_convolution(test, test.add("Relu", {x}), {42, 70});
  return test.output(add_convolution(test, x, {70, 10, 3, 2, 2}));
}

/// With many tiles, and more steps than a pipeline has stages.
TestGraph large_layers() {
  TestGraph test;
  const std::string x =
      add_convolution(test, test.input(random_tensor({3, 8, 17, 15}, 1)), {8, 72});
  return test.output(add_convolution(test, add_convolution(test, x, {72, 264, 3}), {264, 40}));
}

/// Dilated, wide and grouped, down to three channels.
TestGraph odd_windows() {
  TestGraph test;
  std::string x = add_convolution(test, test.input(random_tensor({2, 8, 37, 21}, 1)), {8, 48});
  x = add_convolution(test, add_convolution(test, x, {48, 48, 3, 1, 1, 2}), {48, 32, 5, 1, 2});
  return test.output(add_convolution(test, x, {32, 3, 3}));
}

TestGraph depthwise_layers() {
  TestGraph test;
  const std::string x =
      add_convolution(test, test.input(random_tensor({2, 21, 19, 27}, 1)), {21, 21, 3, 1, 21});
  return test.output(add_convolution(test, x, {21, 21, 5, 2, 21}));
}

TestGraph maps_and_reductions() {
  TestGraph test;
  const std::string x = test.input(random_tensor({131, 260}, 1));
  return test.output(test.add("Softmax", {x}))
      .output(test.add("Softmax", {x}, {{"axis", 0}}))
      .output(test.add("Tanh", {x}));
}

TestGraph masked_attention() { return small_transformer(75, 12, false); }

/// With a bias, and more steps than a pipeline has stages.
TestGraph long_attention() { return small_transformer(331, 64, true); }

TestGraph wide_attention() { return small_transformer(256, 88, true); }

TestGraph grey_pyramid() {
  return single_node("GaussianPyramid", {random_tensor({2, 141, 300, 1}, 1, DataType::U8)}, {}, 3);
}

TestGraph recurrent_layer() {
  return single_node(
      "GRU",
      {random_tensor({5, 2, 7}, 1), random_tensor({1, 120, 7}, 2), random_tensor({1, 120, 40}, 3)},
      {{"hidden_size", 40}});
}

TestGraph selected_boxes() {
  return single_node("SelectBoxes", {random_tensor({300, 4}, 1), random_tensor({300}, 2)},
                     {{"capacity", 5}}, 2);
}

TestGraph sorted_lists() {
  return single_node("TopK", {random_tensor({37, 90}, 1, DataType::I32)}, {{"k", 7}}, 2);
}

struct FamilyCase {
  std::string family;
  Schedule style;  ///< Automatic: on tensor cores.
  TestGraph (*make)();
};

const std::vector<FamilyCase> kFamilyCases = {
    {"map", Schedule::Cpu, maps_and_reductions},
    {"map", Schedule::Gpu, maps_and_reductions},
    {"staged", Schedule::Cpu, dense_layers},
    {"winograd", Schedule::Cpu, dense_layers},
    {"tiled", Schedule::Gpu, dense_layers},
    {"blocked", Schedule::Gpu, dense_layers},
    {"direct", Schedule::Mobile, dense_layers},
    {"images", Schedule::Mobile, dense_layers},
    {"broadcast", Schedule::Gpu, dense_layers},
    {"tensor_cores", Schedule::Automatic, dense_layers},
    {"pipelined", Schedule::Automatic, dense_layers},
    {"pipelined", Schedule::Automatic, large_layers},
    {"warpgroups", Schedule::Automatic, dense_layers},
    {"warpgroups", Schedule::Automatic, large_layers},
    {"patches", Schedule::Automatic, dense_layers},
    {"patches", Schedule::Automatic, large_layers},
    {"patches", Schedule::Automatic, odd_windows},
    {"depthwise", Schedule::Cpu, depthwise_layers},
    {"depthwise", Schedule::Gpu, depthwise_layers},
    {"staged_attention", Schedule::Cpu, masked_attention},
    {"attention", Schedule::Cpu, masked_attention},
    {"attention", Schedule::Gpu, masked_attention},
    {"group_attention", Schedule::Gpu, masked_attention},
    {"warp_attention", Schedule::Automatic, masked_attention},
    {"warpgroup_attention", Schedule::Automatic, masked_attention},
    {"warpgroup_attention", Schedule::Automatic, long_attention},
    {"warpgroup_attention", Schedule::Automatic, wide_attention},
    {"pyramid", Schedule::Cpu, grey_pyramid},
    {"pyramid", Schedule::Gpu, grey_pyramid},
    {"pyramid_halving", Schedule::Cpu, grey_pyramid},
    {"pyramid_halving", Schedule::Gpu, grey_pyramid},
    {"recurrence", Schedule::Gpu, recurrent_layer},
    {"selection", Schedule::Gpu, selected_boxes},
    {"sort", Schedule::Cpu, sorted_lists}};

TEST(Families, EachHasACase) {
  for (const opencl::Family* family : opencl::families())
    EXPECT_GT(std::ranges::count(kFamilyCases, family->name, &FamilyCase::family), 0)
        << family->name;
}

using LowerRanked = ::testing::TestWithParam<size_t>;
INSTANTIATE_TEST_SUITE_P(, LowerRanked, ::testing::Range(size_t{0}, kFamilyCases.size()),
                         [](const auto& test) {
                           return kFamilyCases[test.param].family + "_" +
                                  std::to_string(test.param);
                         });

TEST_P(LowerRanked, SchedulesAgreeWithTheReference) {
  using namespace opencl;
  const auto& [name, style, make] = kFamilyCases[GetParam()];
  const bool takes_halves = style == Schedule::Automatic;
  SessionOptions options = on_opencl(style);
  if (takes_halves) options.precision = Precision::Fp16;
  // A persistent kernel leaves a family fewer schedules.
  options.chains = make != large_layers && make != long_attention;
  ByHand steps(make(), options);
  Target& target = steps.target;
  if (style == Schedule::Cpu && target.device.kind != DeviceKind::Cpu)
    GTEST_SKIP() << "needs a CPU as the default device";
  if (const std::string lack = lack_for(name, target.device); !lack.empty()) GTEST_SKIP() << lack;
  target.forced_family = name;
  // So that every machine tries the same schedules.
  target.device.compute_units = 4;

  const std::vector<Tensor> expected = steps.test.run(on_reference());
  DeviceTraits traits = traits_of(target);
  traits.fuses_attention = true;
  const Plan plan = steps.plan(traits);
  const KernelSchedule named{name};
  const Family& family = family_of(named);
  std::set<std::string> lower_ranked;
  std::vector<size_t> ranks = {0, 1, 2, 9, 40};
  for (size_t rank = 3; is_full_run() && rank < 40; rank += 2) ranks.push_back(rank);
  for (const size_t rank : ranks) {
    std::string used;
    bool is_new = rank == 0;
    const auto at_rank = [&](const Work& work) -> std::optional<KernelSchedule> {
      if (!family.applies(work)) return std::nullopt;
      const std::vector<Candidate> candidates = family.candidates(work, rank + 1);
      const KernelSchedule schedule{family.name.data(),
                                    candidates.at(candidates.size() - 1).parameters};
      EXPECT_EQ(parse_schedule(to_text(schedule)), schedule);
      if (candidates.size() > 1) is_new = lower_ranked.insert(to_text(schedule)).second || is_new;
      used += to_text(schedule) + '\n';
      return schedule;
    };
    choose_schedules(plan.program, target, at_rank);
    if (!is_new) continue;
    SCOPED_TRACE(used);
    const std::vector<Tensor> actual = steps.run(steps.compile(plan, at_rank));
    if (takes_halves) {
      EXPECT_LT(relative_error(actual, expected), 3e-3);
    } else {
      EXPECT_TRUE(all_agree(actual, expected));
    }
  }
  EXPECT_FALSE(lower_ranked.empty());
}

TEST(KernelSchedule, TextThatIsNoScheduleIsRefused) {
  for (const char* text : {"", "tiled width", "tiled width=four"})
    EXPECT_FALSE(opencl::parse_schedule(text)) << text;
}

}  // namespace
}  // namespace ocellus::testing
