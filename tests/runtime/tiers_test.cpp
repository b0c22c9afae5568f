#include <chrono>
#include <condition_variable>
#include <thread>

#include "graph/base/system/environment.h"
#include "runtime/model_access.h"
#include "tests/support/spoiled_kernels.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

constexpr std::chrono::minutes kTierDeadline{4};

SessionOptions answering_at_once(const std::filesystem::path& cache = "") {
  SessionOptions options = on_opencl();
  options.cache_dir = cache;
  options.wait_for_device = false;
  return options;
}

/// Calls `is_done` until it gives true, and leaves the cores free in between.
bool eventually(const std::function<bool()>& is_done) {
  const auto deadline = std::chrono::steady_clock::now() + kTierDeadline;
  while (!is_done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
  }
  return true;
}

/// The log of every thread. With `holds_worker`, a session's worker is held when it begins to plan,
/// at which point it has the device.
class SharedLog {
 public:
  explicit SharedLog(bool holds_worker = false) {
    state_->holds = holds_worker;
    set_log_sink([state = state_, caller = std::this_thread::get_id()](LogLevel level,
                                                                       std::string_view message) {
      std::unique_lock lock(state->mutex);
      state->lines.push_back((level == LogLevel::Warning ? "warning: " : "") +
                             std::string(message));
      if (std::this_thread::get_id() != caller && message.starts_with("lowering and planning"))
        state->changed.wait(lock, [&] { return !state->holds; });
    });
  }
  SharedLog(const SharedLog&) = delete;
  SharedLog& operator=(const SharedLog&) = delete;
  ~SharedLog() {
    release_worker();
    set_log_sink({});
  }

  void release_worker() {
    const std::lock_guard lock(state_->mutex);
    state_->holds = false;
    state_->changed.notify_all();
  }
  int64_t count(std::string_view start) const {
    const std::lock_guard lock(state_->mutex);
    return std::ranges::count_if(state_->lines,
                                 [&](const std::string& line) { return line.starts_with(start); });
  }
  bool waits_for(std::string_view start) const {
    return eventually([&] { return count(start) > 0; });
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<std::string> lines;
    bool holds = false;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// Runs the doubler on so many elements, and checks its result.
Tier run_doubler(Session& session, int64_t length) {
  const Outputs outputs = session.run({{"x", filled({length}, 21)}});
  EXPECT_TRUE(same(outputs["y"], filled({length}, 42)));
  return outputs.tier();
}

bool reaches_device(Session& session, int64_t length) {
  return eventually([&] { return run_doubler(session, length) == Tier::Device; });
}

/// next = total + x, for an x of any length, and a copy of that which is not fed back.
Model accumulator() {
  return ModelAccess::make({.inputs = {{"total", DataType::I32, to_dimensions({1})},
                                       {"x", DataType::I32, std::vector<Dimension>(1)}},
                            .outputs = {{"next"}, {"seen"}},
                            .nodes = {{"ReduceSum", {"x"}, {"sum"}},
                                      {"Add", {"total", "sum"}, {"next"}},
                                      {"Identity", {"next"}, {"seen"}}}});
}

TEST(Tiers, TheHostAnswersFirstAndTheDeviceTakesOver) {
  Session session(doubler(), answering_at_once());
  EXPECT_EQ(run_doubler(session, 5), Tier::Host);
  EXPECT_GT(session.counters().programs_compiled, 0);
  EXPECT_EQ(session.counters().host_runs, 1);
  EXPECT_EQ(session.counters().device_runs, 0);
  EXPECT_EQ(session.last_plan().outputs[0].shape.value()[0].size, 5);
  ASSERT_TRUE(reaches_device(session, 5));
  EXPECT_EQ(run_doubler(session, 5), Tier::Device);
  EXPECT_EQ(session.counters().device_runs, 2);
  EXPECT_GT(session.counters().launches, 0);
  EXPECT_LT(session.device().kind, DeviceKind::Reference);
}

TEST(Tiers, AWarmStartGoesStraightToTheDevice) {
  const ScratchFolder cache;
  Session(doubler(), answering_at_once(cache.path())).prepare({{"x", {5}}});
  const SharedLog log;
  Session session(doubler(), answering_at_once(cache.path()));
  EXPECT_EQ(run_doubler(session, 7), Tier::Device);
  EXPECT_EQ(session.counters().programs_compiled, 0);
  EXPECT_EQ(log.count("planning on the host"), 0);
}

TEST(Tiers, ARunDoesNotCompileAProgramThatTheCacheHasLost) {
  const ScratchFolder cache;
  Session(doubler(), answering_at_once(cache.path())).prepare({{"x", {5}}});
  for (const auto& file : files_in(cache.path(), ".program")) std::filesystem::remove(file);
  Session session(doubler(), answering_at_once(cache.path()));
  EXPECT_EQ(run_doubler(session, 5), Tier::Host);
  EXPECT_TRUE(reaches_device(session, 5));
}

TEST(Tiers, NoRunWaitsForAPlanThatIsBeingMade) {
  SharedLog log(/*holds_worker=*/true);
  Session session(doubler(), answering_at_once());
  run_doubler(session, 5);
  ASSERT_TRUE(log.waits_for("lowering and planning"));
  for (int64_t length = 2; length < 50; ++length)
    EXPECT_EQ(run_doubler(session, length), Tier::Host);
  EXPECT_EQ(session.counters().host_runs, 49);
  log.release_worker();
  // No size comes twice.
  int64_t length = 50;
  ASSERT_TRUE(eventually([&] { return run_doubler(session, length++) == Tier::Device; }));
  EXPECT_EQ(log.count("lowering and planning"), 1);
}

TEST(Tiers, ASessionIsDestroyedWhileItsWorkerIsHeld) {
  const SharedLog log(/*holds_worker=*/true);
  std::optional<Session> session(std::in_place, doubler(), answering_at_once());
  const PinnedBuffer buffer = session->allocate_pinned(sizeof(float));
  *reinterpret_cast<float*>(buffer.data()) = 21;
  PendingOutputs pending = session->submit({{"x", TensorView(DataType::F32, buffer.data(), {1})}});
  ASSERT_TRUE(log.waits_for("lowering and planning"));
  session.reset();
  EXPECT_TRUE(same(pending.get()["y"], f32({1}, {42})));
}

TEST(Tiers, StateCarriesBothWaysAroundANewClassOfSizes) {
  Session session(accumulator(), answering_at_once());
  session.feed_back("next", "total");
  session.run({{"total", filled({1}, 100, DataType::I32)}, {"x", filled({1}, 0, DataType::I32)}});
  int64_t total = 100;
  const auto add = [&](int64_t length) {
    const Outputs outputs = session.submit({{"x", filled({length}, 1, DataType::I32)}}).get();
    EXPECT_FALSE(outputs.is_on_host("next"));
    EXPECT_EQ(outputs["seen"].values<std::int32_t>()[0], total += length);
    return outputs.tier();
  };
  ASSERT_TRUE(eventually([&] { return add(1) == Tier::Device; }));
  // An empty input needs another plan.
  EXPECT_EQ(add(0), Tier::Host);
  EXPECT_EQ(add(1), Tier::Device);
  ASSERT_TRUE(eventually([&] { return add(0) == Tier::Device; }));
  EXPECT_EQ(add(1), Tier::Device);
}

TEST(Tiers, RandomNumbersGoOnWhereTheHostLeftOff) {
  const TestGraph test = single_node("RandomUniformLike", {filled({8}, 0)});
  SessionOptions options = answering_at_once();
  options.seed = 7;
  Session session(test.model(), options);
  Session expected(test.model(), {.device = "reference", .seed = 7});
  EXPECT_TRUE(eventually([&] {
    const Outputs outputs = session.run(test.feed());
    EXPECT_TRUE(near(outputs[0], expected.run(test.feed())[0]));
    return outputs.tier() == Tier::Device;
  }));
  EXPECT_GT(session.counters().host_runs, 0);
}

TEST(Tiers, ACallThatAsksForTheDeviceGetsIt) {
  Session session(doubler(), answering_at_once());
  EXPECT_EQ(run_doubler(session, 5), Tier::Host);
  session.benchmark({{"x", filled({5}, 1)}}, 1);
  EXPECT_EQ(run_doubler(session, 5), Tier::Device);
}

TEST(Tiers, OptionsThatTestKernelsWait) {
  // The suite's own default would hide that.
  os::set_variable("OCELLUS_WAIT_FOR_DEVICE", "");
  Session plain(doubler(), on_opencl());
  Session styled(doubler(), on_opencl(Schedule::Gpu));
  os::set_variable("OCELLUS_WAIT_FOR_DEVICE", "1");
  EXPECT_EQ(run_doubler(plain, 5), Tier::Host);
  EXPECT_EQ(run_doubler(styled, 5), Tier::Device);
}

TEST(Tiers, TheOtherTestsWaitForTheDevice) {
  Session session(doubler(), {.cache_dir = ""});
  EXPECT_EQ(run_doubler(session, 5), Tier::Device);
}

TEST(Tiers, AFailureInTheBackgroundCostsOneWarning) {
  const SpoiledKernels spoiled("", "this does not build");
  const SharedLog log;
  Session session(doubler(), answering_at_once());
  run_doubler(session, 5);
  ASSERT_TRUE(log.waits_for("warning: the model runs on the host"));
  for (const int64_t length : {5, 0, 9}) EXPECT_EQ(run_doubler(session, length), Tier::Host);
  session.prepare({{"x", {5}}});
  EXPECT_EQ(session.device().kind, DeviceKind::Host);
  EXPECT_EQ(log.count("warning"), 1);
  EXPECT_TRUE(fails_with([&] { session.run({}); }, {"'x'", "is missing"}));
}

TEST(Tiers, WrongOptionsAreErrorsAtOnce) {
  SessionOptions options = answering_at_once();
  options.device = "99";
  EXPECT_TRUE(fails_with([&] { return Session(doubler(), options); }, {"no OpenCL device 99"}));
  options = answering_at_once();
  options.max_launch_ms = -1;
  EXPECT_TRUE(fails_with([&] { return Session(doubler(), options); }, {"max_launch_ms"}));
}

}  // namespace
}  // namespace ocellus::testing
