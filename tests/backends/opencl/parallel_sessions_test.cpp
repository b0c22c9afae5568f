// Sessions that use the same kernel at the same time. PoCL before 6.0 aborts unless their launches
// are ordered.
#include "tests/support/test_driver.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// A session of y = 2x, whose kernel keeps one core busy for a while if x starts with 7.
class ParallelSessions : public ::testing::Test {
 protected:
  static constexpr int64_t kLength = 4096;

  void SetUp() override {
    if (Session(model_, on_opencl()).device().kind != DeviceKind::Cpu)
      GTEST_SKIP() << "needs a CPU";
    driver.edit_source = [](std::string& source) {
      source.insert(source.rfind("BODY {") + 6,
                    " if (ITEM == 0 && t1[0] == 7) for (volatile int i = 0; i < 1 << 29; ++i);");
    };
    busy_.emplace(model_, unchecked());
    busy_->run(feed(quick_));
  }
  void TearDown() override {
    driver.edit_source = {};
    driver.after_sizing_binary = {};
  }

  /// Under this schedule the grid grows with the length.
  static SessionOptions unchecked() {
    return {.cache_dir = "", .schedule = Schedule::Gpu, .self_check = SelfCheck::Never};
  }
  std::vector<Input> feed(const Tensor& x) const { return {{model_.inputs()[0].name, x}}; }

  const Model model_ = doubler();
  const Tensor quick_ = filled({kLength}, 1);
  const Tensor slow_ = filled({kLength}, 7);
  std::optional<Session> busy_;
};

TEST_F(ParallelSessions, OneIsCachedWhileAnotherRuns) {
  const ScratchFolder cache;
  SessionOptions options = unchecked();
  options.cache_dir = cache.path();
  Session other(model_, options);
  PendingOutputs pending = busy_->submit(feed(slow_));
  // The run ends at the worst moment: while the driver makes the binary.
  std::optional<Outputs> outputs;
  driver.after_sizing_binary = [&] {
    if (!outputs) outputs = pending.get();
  };
  other.prepare({{model_.inputs()[0].name, {kLength}}});
  ASSERT_TRUE(outputs);
  EXPECT_TRUE(same((*outputs)[0], filled({kLength}, 14)));
  EXPECT_EQ(files_in(cache.path(), ".program").size(), 1U);
}

TEST_F(ParallelSessions, RunOneKernelAtDifferentSizes) {
  Session other(model_, unchecked());
  other.run(feed(quick_));
  // PoCL 3.1 counts each launch twice, so it takes two slow ones, and a third core, to iteration
  // it.
  Session also_busy(model_, unchecked());
  also_busy.run(feed(quick_));
  const Tensor longer = filled({4 * kLength}, 1);
  PendingOutputs pending = busy_->submit(feed(slow_));
  PendingOutputs also_pending = also_busy.submit(feed(slow_));
  other.run(feed(quick_));  // By now the slow launches have started.
  EXPECT_TRUE(same(other.run(feed(longer))[0], filled(longer.shape(), 2)));
  for (PendingOutputs* slow : {&pending, &also_pending})
    EXPECT_TRUE(same(slow->get()[0], filled({kLength}, 14)));
}

}  // namespace
}  // namespace ocellus::testing
