#include <thread>

#include "tests/support/system.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

bool doubles(Session& session, int64_t count, double value) {
  return same(session.run({{"x", filled({count}, value)}})["y"], filled({count}, 2 * value));
}

TEST(Session, OutputsOutliveLaterRunsAndTheSession) {
  auto session = std::make_unique<Session>(doubler(), on_opencl());
  const Outputs first = session->run({{"x", filled({3}, 1)}});
  EXPECT_TRUE(doubles(*session, 3, 5));
  session.reset();
  EXPECT_TRUE(same(first["y"], filled({3}, 2)));
}

TEST(Session, AnInputKeepsItsTensorAlive) {
  auto value = std::make_shared<float>(21);
  const std::weak_ptr<float> watch = value;
  const std::vector<Input> inputs = {{"x", Tensor(DataType::F32, std::move(value), {1})}};
  ASSERT_FALSE(watch.expired());
  const Outputs outputs = Session(doubler(), on_reference()).run(inputs);
  EXPECT_TRUE(same(outputs["y"], filled({1}, 42)));
  EXPECT_TRUE(outputs.is_on_host("y"));
  EXPECT_EQ(outputs.shape(0), Shape{1});
  EXPECT_TRUE(fails_with([&] { outputs.is_on_host(1); }, {"no output 1"}));
}

TEST(Session, AfterPrepareARunCompilesAndAllocatesNothing) {
  Session session(doubler(), on_opencl());
  EXPECT_EQ(to_string(session.prepare({{"x", {7}}}).outputs.at(0)), "f32 [7]");
  const SessionCounters before = session.counters();
  EXPECT_GT(before.device_allocations, 0);
  EXPECT_TRUE(doubles(session, 7, 1));
  EXPECT_EQ(session.counters().device_allocations, before.device_allocations);
  EXPECT_EQ(session.counters().programs_compiled, 1);
}

TEST(Session, KeepsOnlyTheMostRecentPlans) {
  // Each rank takes a plan, which serves all its sizes.
  TestGraph test = single_node("Neg", {filled({2}, 1)});
  test.graph.inputs[0].shape.reset();
  SessionOptions options = on_opencl();
  options.max_plans = 2;
  Session session(test.model(), options);
  const auto negates = [&](const Shape& shape) {
    return same(session.run({{"input0", filled(shape, 1)}})[0], filled(shape, -1));
  };
  for (const Shape& shape : {Shape{2}, {2, 2}, {3}, {4}, {5}, {3, 3}, {6}, {2, 2, 2}, {2}})
    EXPECT_TRUE(negates(shape));
  EXPECT_EQ(session.counters().programs_compiled, 3);
  EXPECT_TRUE(negates({2, 2}));
  EXPECT_EQ(session.counters().programs_compiled, 4);
}

TEST(Session, PlansShareWeights) {
  TestGraph test;
  const std::string x = test.input(filled({1, 512}, 1));
  test.graph.inputs[0].shape.reset();
  test.output(test.add("MatMul", {x, test.constant(random_tensor({512, 256}, 1))}));
  Session session(test.model(), on_opencl());
  session.prepare({{x, {5, 512}}});
  const int64_t first = session.counters().device_allocations;
  session.prepare({{x, {1, 6, 512}}});
  EXPECT_EQ(session.counters().programs_compiled, 2);
  EXPECT_EQ(session.counters().device_allocations - first,
            first - 1);  // All but the weights' buffer.
}

TEST(Session, ReplansForValuesThatDecideShapes) {
  TestGraph test;
  const std::string x = test.input(counting({6}));
  const std::string shape = test.input(i64({2, 3}));
  test.output(test.add("Reshape", {x, shape}))
      .output(test.add("Reshape", {x, test.add("Abs", {shape})}));
  Session session(test.model(), on_opencl());
  for (const Shape& wanted : {Shape{2, 3}, Shape{6, 1}, Shape{2, 3}}) {
    const Outputs outputs = session.run({{x, counting({6})}, {shape, i64(wanted)}});
    EXPECT_TRUE(all_agree({outputs.begin(), outputs.end()}, {counting(wanted), counting(wanted)}));
  }
  EXPECT_TRUE(fails_with([&] { session.prepare(); }, {"depend on its inputs' values"}));
}

TEST(Session, NamesWhatIsWrongWithAnInput) {
  Session session(doubler(), on_reference());
  const Tensor x = filled({2}, 0);
  EXPECT_TRUE(fails_with([&] { session.run({}); }, {"'x'", "missing"}));
  EXPECT_TRUE(fails_with([&] { session.run({{"z", x}}); }, {"no input 'z'", "'x'"}));
  EXPECT_TRUE(fails_with([&] { session.run({{"x", x}, {"x", x}}); }, {"twice"}));
  EXPECT_TRUE(fails_with([&] { session.run({{"x", i64({1})}}); }, {"f32 [count]", "i64 [1]"}));
  EXPECT_TRUE(fails_with([&] { session.run({{"x", filled({1, 2}, 0)}}); }, {"[1, 2]"}));
  EXPECT_TRUE(fails_with([&] { session.run({{"x", x}})["w"]; }, {"no output 'w'"}));
  EXPECT_TRUE(fails_with([&] { session.prepare(); }, {"'x'", "shape must be given"}));
  EXPECT_TRUE(doubles(session, 2, 1));
}

TEST(Session, NeverFallsBackToAnotherDevice) {
  EXPECT_TRUE(
      fails_with([] { return Session(doubler(), {.device = "99"}); }, {"no OpenCL device 99"}));
  EXPECT_TRUE(
      fails_with([] { return Session(doubler(), {.device = "tpu"}); }, {"unknown device 'tpu'"}));
}

TEST(Session, ReportsProgressWhileCompiling) {
  std::vector<CompileProgress> reports;
  SessionOptions options = on_opencl();
  options.on_progress = [&](const CompileProgress& progress) { reports.push_back(progress); };
  Session(doubler(), options).prepare({{"x", {2}}});
  EXPECT_EQ(reports.at(0).ready, 0U);
  EXPECT_EQ(reports.back().ready, 1U);
  EXPECT_EQ(reports.back().total, 1U);
}

TEST(LifeCycle, SessionsOnTwoThreadsAreIndependent) {
  const Model model = doubler();
  Session survivor(model, on_opencl());
  const auto work = [](Session& session, int64_t count) {
    for (int run = 0; run < 100; ++run) EXPECT_TRUE(doubles(session, count, run));
  };
  std::thread short_lived([&] {
    Session session(model, on_opencl());
    work(session, 5);
    work(survivor, 9);
  });
  work(survivor, 9);
  short_lived.join();
  EXPECT_TRUE(doubles(survivor, 9, 1));
}

TEST(LifeCycle, MemoryIsFlatOverManyRunsAndLoads) {
  const ScratchFolder folder;
  doubler().save(folder.path() / "model.ocel");
  const auto load = [&] {
    return Session(Model::load(folder.path() / "model.ocel"), {.cache_dir = folder.path()});
  };
  Session session = load();
  const auto growth = [&](int times, const std::function<void()>& action) {
    for (int i = 0; i < 5; ++i) action();
    const int64_t before = heap_bytes();
    for (int i = 0; i < times; ++i) action();
    return heap_bytes() - before;
  };
  EXPECT_LT(growth(10000, [&] { EXPECT_TRUE(doubles(session, 100, 1)); }), 1 << 17);
  EXPECT_LT(growth(200, [&] { load().prepare({{"x", {100}}}); }), 1 << 21);
}

}  // namespace
}  // namespace ocellus::testing
