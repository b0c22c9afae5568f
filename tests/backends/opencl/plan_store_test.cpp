#include "backends/opencl/plan_store.h"

#include "backends/opencl/driver/probes.h"
#include "backends/opencl/schedule/choose.h"
#include "backends/opencl/tune/tuned_schedules.h"
#include "graph/planner/plan.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

class StoredPlans : public ::testing::Test {
 protected:
  /// Runs the model in a new session, checks its results, and says whether it was lowered.
  bool lowers(const Model& model, const std::vector<Input>& inputs) {
    const Outputs expected = Session(model, on_reference()).run(inputs);
    return log_of([&] {
             Session session(model, options);
             const Outputs actual = session.run(inputs);
             EXPECT_TRUE(
                 all_agree({actual.begin(), actual.end()}, {expected.begin(), expected.end()}));
             info = session.plan(inputs);
           }).find("lowering") != std::string::npos;
  }
  bool lowers(const TestGraph& test) { return lowers(test.model(), test.feed()); }

  /// Its weights are transposed, which is folded into a constant too large to lie in the plan.
  static TestGraph folded_product(unsigned seed) {
    TestGraph test;
    const std::string weights =
        test.add("Transpose", {test.constant(random_tensor({200, 100}, seed))});
    const std::string x = test.input(random_tensor({3, 100}, 1));
    test.graph.inputs[0].shape = {{}, {100}};
    return test.output(test.add("Relu", {test.add("MatMul", {x, weights})}));
  }

  ScratchFolder folder;
  SessionOptions options = {.cache_dir = folder.path()};
  PlanInfo info;
};

TEST_F(StoredPlans, ASecondSessionLowersNothingAndTellsTheSamePlan) {
  const TestGraph test = small_classifier(1, 9);
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu}) {
    options.schedule = schedule;
    EXPECT_TRUE(lowers(test));
    const PlanInfo first = info;
    EXPECT_FALSE(lowers(test));
    EXPECT_TRUE(std::ranges::equal(info.kernels, first.kernels, [](const auto& a, const auto& b) {
      return a.nodes == b.nodes && a.schedule == b.schedule && a.reads == b.reads;
    }));
    EXPECT_EQ(info.launches, first.launches);
    EXPECT_EQ(info.pool_bytes, first.pool_bytes);
    EXPECT_EQ(to_string(info.outputs.at(0)), "f32 [1, 10, 3, 3]");
  }
}

TEST_F(StoredPlans, EachVariantOfAModelHasItsOwn) {
  TestGraph test = folded_product(2);
  EXPECT_TRUE(lowers(test));
  EXPECT_TRUE(lowers(folded_product(3)));
  EXPECT_TRUE(lowers(test.model().with_outputs({"MatMul1"}), test.feed()));
  EXPECT_TRUE(lowers(test.model().with_shapes({{"input0", {3, 100}}}), test.feed()));
  // One plan serves these.
  EXPECT_FALSE(lowers(test.model(), {{"input0", random_tensor({4, 100}, 1)}}));
  EXPECT_FALSE(lowers(test.model().with_labels({"cat"}), test.feed()));
  EXPECT_FALSE(lowers(Model::from_bytes(test.model().to_bytes()), test.feed()));
  EXPECT_EQ(files_in(folder.path(), ".tensor").size(), 2U);

  test.graph.nodes.back().op = "LeakyRelu";
  for (const float alpha : {0.25F, 0.5F}) {
    test.graph.nodes.back().attributes["alpha"] = alpha;
    EXPECT_TRUE(lowers(test));
  }
}

TEST_F(StoredPlans, ADamagedOrMissingPartIsMadeAgain) {
  const TestGraph test = folded_product(2);
  lowers(test);
  for (const char* extension : {".plan", ".tensor"}) {
    const std::filesystem::path file = files_in(folder.path(), extension).at(0);
    std::string contents = read_file(file);
    contents[contents.size() / 2] ^= 1;
    folder.write(file.filename().string(), contents);
    EXPECT_TRUE(lowers(test));
    std::filesystem::remove(file);
    EXPECT_TRUE(lowers(test));
  }
  std::filesystem::remove(files_in(folder.path(), ".program").at(0));
  EXPECT_TRUE(lowers(test));
  EXPECT_FALSE(lowers(test));
  EXPECT_EQ(files_in(folder.path(), ".program").size(), 1U);
}

TEST_F(StoredPlans, EveryRegionIsKept) {
  TestGraph test;
  const std::string x = test.add("Neg", {test.input(f32({4}, {0, 1, 0, 2}))});
  const std::string picked = test.add("Gather", {x, test.add("NonZero", {x})});
  test.output(test.add("Reshape", {picked, test.input(i64({-1}))}));
  EXPECT_TRUE(lowers(test));
  EXPECT_FALSE(lowers(test));
  test.inputs[0] = f32({4}, {3, 1, 0, 2});
  EXPECT_FALSE(lowers(test));
  test.inputs[0] = filled({4}, 0);
  EXPECT_FALSE(lowers(test));
}

void store_as_tuned(opencl::Context& context, const opencl::Work& work,
                    const opencl::KernelSchedule& schedule) {
  opencl::TunedSchedules tuned(context.cache(), hash_setting(context, work.target));
  tuned.propose(layer_hash(work).value(), schedule);
  tuned.settle(/*keeps=*/true);
}

TEST_F(StoredPlans, AScheduleThatIsTunedLaterReplacesThePlan) {
  using namespace opencl;
  const TestGraph test = folded_product(2);
  lowers(test);
  Context context(options);
  const Target target = find_target(context, options);
  const Program program =
      make_plan(lower_for_any_size(test.graph, test.shapes()).program, traits_of(target)).program;
  const Work work{program, program.primitives.at(0), target};
  const KernelSchedule other = rank_schedules(work, 4).at(3);
  ASSERT_NE(info.kernels.at(0).schedule, emit_kernel(work, other).description);
  store_as_tuned(context, work, other);
  EXPECT_TRUE(lowers(test));
  EXPECT_EQ(info.kernels.at(0).schedule, emit_kernel(work, other).description);
  EXPECT_FALSE(lowers(test));
}

TEST_F(StoredPlans, TheTunerReplacesAScheduleThatIsFarTooSlow) {
  using namespace opencl;
  TestGraph test;
  test.output(add_convolution(test, test.input(random_tensor({1, 128, 40, 40}, 1)), {128, 128, 3}));
  Context context(options);
  const Target target = find_target(context, options);
  const Program program =
      make_plan(lower_for_any_size(test.graph, test.shapes()).program, traits_of(target)).program;
  const Work work{program, *std::ranges::find_if(program.primitives, &Primitive::contraction),
                  target};
  const KernelSchedule slowest = rank_schedules(work, 100'000).back();
  store_as_tuned(context, work, slowest);
  const auto takes_slowest = [&] {
    lowers(test);
    return std::ranges::count(info.kernels, emit_kernel(work, slowest).description,
                              &KernelInfo::schedule) == 1;
  };
  ASSERT_TRUE(takes_slowest());
  EXPECT_EQ(Session(test.model(), options).tune(test.feed(), {.seconds = 1}).improved, 1U);
  EXPECT_FALSE(takes_slowest());
}

}  // namespace
}  // namespace ocellus::testing
