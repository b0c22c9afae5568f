// Each family of Contraction kernels, half precision, and the tuner.
#include <cmath>

#include "backends/opencl/driver/context.h"
#include "backends/opencl/tune/tuned_schedules.h"
#include "tests/support/forced_family.h"
#include "tests/support/layers.h"
#include "tests/support/quantised_graph.h"
#include "tests/support/random_graph.h"

namespace ocellus::testing {
namespace {

SessionOptions in_halves(Schedule schedule = Schedule::Automatic) {
  SessionOptions options = on_opencl(schedule);
  options.precision = Precision::Fp16;
  return options;
}

struct Outcome {
  double error;
  PlanInfo plan;

  int64_t count(std::string_view word) const {
    return std::ranges::count_if(plan.kernels, [&](const KernelInfo& kernel) {
      return kernel.schedule.find(word) != std::string::npos;
    });
  }
};

Outcome outcome_of(const TestGraph& test, Session session) {
  const Outputs outputs = session.run(test.feed());
  return {relative_error({outputs.begin(), outputs.end()}, test.run(on_reference())),
          session.plan(test.feed())};
}

Outcome outcome_of(const TestGraph& test, const SessionOptions& options) {
  return outcome_of(test, Session(test.model(), options));
}

TEST(Winograd, AgreesOnRaggedTilesAndChannels) {
  if (Session(small_classifier(1, 5).model(), on_opencl()).device().kind != DeviceKind::Cpu)
    GTEST_SKIP() << "needs a CPU as the default device";
  TestGraph test;
  const std::string x =
      add_convolution(test, test.input(random_tensor({2, 35, 23, 18}, 1)), {35, 50, 3});
  test.output(test.add("Conv",
                       {test.add("Relu", {x}), test.constant(random_tensor({64, 50, 3, 3}, 2))},
                       {{"pads", Shape{0, 2, 1, 0}}}));
  const Outcome outcome = outcome_of(test, on_opencl(Schedule::Cpu));
  EXPECT_LT(outcome.error, 1e-5);
  EXPECT_EQ(outcome.count("winograd"), 2);
}

TEST(Schedules, AGroupKeepsAShallowLayersWeightsForSeveralTiles) {
  TestGraph halves;
  halves.output(
      add_convolution(halves, halves.input(random_tensor({5, 16, 211, 203}, 1)), {16, 40}));
  TestGraph bytes;
  bytes.output(
      bytes.add("MatMulInteger", {bytes.input(random_bytes({214'165, 48}, 1, DataType::U8)),
                                  bytes.constant(random_bytes({48, 24}, 2, DataType::I8))}));
  for (const char* family : {"pipelined", "warpgroups"}) {
    if (const std::string lack = lack_for(family); !lack.empty()) GTEST_SKIP() << lack;
    SessionOptions options = in_halves();
    options.kernel_family = family;
    for (const auto& [test, tolerance] : {std::pair(&halves, 3e-3), {&bytes, 0}}) {
      const Outcome outcome = outcome_of(*test, options);
      EXPECT_LE(outcome.error, tolerance) << family;
      EXPECT_EQ(outcome.count("rounds"), 1) << family;
    }
  }
}

TEST(Schedules, ACpuFusesALargeDepthwiseLayer) {
  TestGraph test;
  const std::string x =
      add_convolution(test, test.input(random_tensor({1, 10, 460, 460}, 1)), {10, 10, 3, 1, 10});
  const Outcome outcome =
      outcome_of(test.output(add_convolution(test, x, {10, 3})), on_opencl(Schedule::Cpu));
  EXPECT_LT(outcome.error, 1e-5);
  EXPECT_EQ(outcome.count("depthwise"), 0);
}

TEST(Schedules, ACpuTakesADeepProductInChunks) {
  TestGraph test;
  test.output(test.add("MatMul", {test.input(random_tensor({53, 1536}, 1)),
                                  test.constant(random_tensor({1536, 100}, 2))}));
  const Outcome outcome = outcome_of(test, on_opencl(Schedule::Cpu));
  EXPECT_LT(outcome.error, 1e-5);
  if (Session(test.model(), on_opencl()).device().kind != DeviceKind::Cpu)
    GTEST_SKIP() << "a GPU's private memory is too small for chunks";
  EXPECT_EQ(outcome.count(" chunk(s)"), 1);
  EXPECT_EQ(outcome.count(" 1 chunk"), 0);
}

TEST(Schedules, SiblingsShareALaunch) {
  const Outcome outcome = outcome_of(small_classifier(2, 21), on_opencl(Schedule::Mobile));
  EXPECT_LT(outcome.error, 1e-5);
  EXPECT_EQ(outcome.count("; "), 1);
}

TEST(Schedules, AGpuStagesADepthwiseLayer) {
  const Outcome outcome = outcome_of(small_classifier(2, 21), on_opencl(Schedule::Gpu));
  EXPECT_LT(outcome.error, 1e-5);
  EXPECT_EQ(outcome.count("staged"), 1);
}

TEST(Schedules, ATeamFindsTheExtremesOfRowsOfAnyLength) {
  for (const int64_t length : {16, 24, 200, 1000}) {
    TestGraph test;
    const std::string x = test.input(random_tensor({37, length}, 1));
    for (const char* op : {"ReduceMax", "ReduceMin"})
      test.output(test.add(op, {x, test.constant(i64({1}))}));
    EXPECT_TRUE(all_agree(test.run(on_opencl()), test.run(on_reference()))) << length;
  }
}

TEST(Schedules, TheMobileOneUsesNoLocalMemory) {
  std::string sources;
  set_log_sink([&](LogLevel, std::string_view message) { sources += message; }, LogLevel::Debug);
  for (const TestGraph& test : {small_transformer(70, 16, true), random_graph(1), random_graph(2)})
    EXPECT_TRUE(all_agree(test.run(on_opencl(Schedule::Mobile)), test.run(on_reference())));
  set_log_sink({});
  EXPECT_NE(sources.find("KERNEL(64)"), std::string::npos);
  for (const char* word : {"__local float8 scratch", "KERNEL(128)", "KERNEL(256)"})
    EXPECT_EQ(sources.find(word), std::string::npos) << word;
}

TEST(HalfPrecision, StaysCloseUnderEverySchedule) {
  const TestGraph test = small_classifier(2, 21);
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu, Schedule::Mobile}) {
    const Outcome outcome = outcome_of(test, in_halves(schedule));
    EXPECT_LT(outcome.error, 2e-3);
    EXPECT_GT(outcome.error, 1e-5);
  }
}

TEST(HalfPrecision, AMeanSurvivesASumThatAHalfCannotHold) {
  TestGraph test;
  const std::string one = test.constant(filled({1, 1, 1, 1}, 1));
  const std::string eights = test.add("Conv", {test.input(filled({1, 1, 112, 112}, 8)), one});
  const std::string mean =
      test.add("Div", {test.add("ReduceSum", {eights}), test.constant(f32({}, {12544}))});
  EXPECT_TRUE(same(test.output(test.add("Conv", {mean, one})).run(in_halves())[0],
                   filled({1, 1, 1, 1}, 8)));
}

class TensorCores : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::ranges::none_of(list_devices(), [](const DeviceInfo& device) {
          return device.platform.starts_with("NVIDIA");
        }))
      GTEST_SKIP() << "needs an NVIDIA GPU";
  }
};

TEST_F(TensorCores, RunEachKindOfConvolution) {
  for (const auto& [batch, side] : {std::pair(1, 5), {2, 21}, {8, 130}}) {
    const Outcome outcome = outcome_of(small_classifier(batch, side), in_halves());
    EXPECT_LT(outcome.error, 2e-3) << side;
    EXPECT_GE(outcome.count("tensor cores") + outcome.count("pipelined"), 6) << side;
  }
}

TEST_F(TensorCores, MultiplyTwoInputs) {
  const Outcome outcome = outcome_of(
      single_node("MatMul", {random_tensor({3, 45, 203}, 1), random_tensor({3, 203, 77}, 2)}),
      in_halves());
  EXPECT_LT(outcome.error, 1e-3);
  EXPECT_EQ(outcome.count("tensor cores"), 1);
}

TEST_F(TensorCores, RunAttentionOfAnySize) {
  for (const auto& [tokens, features] : {std::pair(9, 12), {64, 32}, {197, 64}, {50, 128}}) {
    for (const bool spelled_out : {false, true}) {
      const Outcome outcome =
          outcome_of(small_transformer(tokens, features, spelled_out), in_halves());
      EXPECT_LT(outcome.error, 3e-3) << tokens << ' ' << spelled_out;
      EXPECT_EQ(outcome.count("attention"), 1) << tokens << ' ' << spelled_out;
    }
  }
}

TEST_F(TensorCores, FastMathIsAsExactAsHalves) {
  Values values;
  for (int i = -1024; i < 1024; ++i) values.push_back(i * std::abs(i) / 16384.0);
  for (double& x : values) x = to_doubles(filled({}, x, DataType::F16))[0];
  Values identity(64);
  for (int i = 0; i < 8; ++i) identity[9 * i] = 1;
  for (const char* op : {"Erf", "Tanh", "Sigmoid", "Gelu", "Exp"}) {
    TestGraph test;
    const std::string x = test.input(f32({256, 8}, values));
    test.output(test.add(op, {test.add("MatMul", {x, test.constant(f32({8, 8}, identity))})}));
    EXPECT_TRUE(near(test.run(in_halves())[0], test.run(on_reference())[0], 1e-5, 1e-4)) << op;
  }
}

TEST(Tuner, DropsWhatItProposedUnlessTheModelGains) {
  const ScratchFolder folder;
  opencl::Context context({.cache_dir = folder.path()});
  const opencl::KernelSchedule schedule{"tiled", {{"width", 4}}};
  opencl::TunedSchedules tuned(context.cache(), {});
  for (const bool keeps : {false, true}) {
    tuned.propose({}, schedule);
    EXPECT_EQ(tuned.find({}), schedule);
    tuned.settle(keeps);
    EXPECT_EQ(tuned.find({}).has_value(), keeps);
    EXPECT_EQ(opencl::TunedSchedules(context.cache(), {}).find({}).has_value(), keeps);
  }
}

TEST(Tuner, KeepsResultsRightAndItsChoicesForTheNextSession) {
  const ScratchFolder cache;
  const TestGraph test = small_classifier(1, 40);
  const SessionOptions options = {.precision = Precision::Fp16, .cache_dir = cache.path()};
  std::string warnings;
  set_log_sink([&](LogLevel, std::string_view message) { warnings += message; }, LogLevel::Warning);
  Session session(test.model(), options);
  size_t reports = 0;
  const TuneResult result = session.tune(test.feed(), {4, [&](const TuneProgress&) { ++reports; }});
  set_log_sink({});
  EXPECT_EQ(warnings, "");
  EXPECT_GT(result.tried, 0U);
  EXPECT_GT(reports, 0U);
  EXPECT_LE(result.after_ms, result.before_ms);
  EXPECT_EQ(files_in(cache.path(), ".schedule").size(), result.improved);

  const Outcome tuned = outcome_of(test, std::move(session));
  EXPECT_LT(tuned.error, 2e-3);
  Session next(test.model(), options);
  EXPECT_TRUE(std::ranges::equal(next.plan(test.feed()).kernels, tuned.plan.kernels, {},
                                 &KernelInfo::schedule, &KernelInfo::schedule));
  EXPECT_EQ(next.counters().programs_compiled, 0);
}

}  // namespace
}  // namespace ocellus::testing
