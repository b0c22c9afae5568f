#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "graph/base/system/environment.h"
#include "runtime/model_access.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

constexpr int kOwnStatus = 3;

/// Each `length` is a program that the driver has not compiled in this process.
void compile_and_run(int64_t length) {
  const Model model = ModelAccess::make({.inputs = {{"x", DataType::F32, to_dimensions({length})}},
                                         .outputs = {{"y"}},
                                         .nodes = {{"Softmax", {"x"}, {"y"}}}});
  const std::vector<float> x(length);
  Session(model, {.cache_dir = ""}).run({{"x", TensorView(x.data(), {length})}});
}

/// The child starts afresh, since a driver does not survive a fork.
class Exit : public ::testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

[[noreturn]] void exit_during_compiles() {
  os::set_variable("POCL_KERNEL_CACHE", "0");
  static std::atomic<int> done = 0;
  // As an application's own clean-up would, this gives the thread time to meet a destroyed driver.
  std::atexit([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
  std::thread([] {
    for (int64_t length = 2;; ++length, ++done) compile_and_run(length);
  }).detach();
  while (done == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::exit(kOwnStatus);
}

TEST_F(Exit, WaitsForAThreadThatIsCompiling) {
  EXPECT_EXIT(exit_during_compiles(), ::testing::ExitedWithCode(kOwnStatus), "");
}

[[noreturn]] void exit_with_a_static_worker() {
  static std::atomic<bool> has_run = false;
  static const std::jthread worker([](const std::stop_token& token) {
    const Model model = ModelAccess::make({.inputs = {{"x", DataType::F32, to_dimensions({1})}},
                                           .outputs = {{"y"}},
                                           .nodes = {{"Neg", {"x"}, {"y"}}}});
    Session session(model, {.device = "reference"});
    for (const float x = 1; !token.stop_requested(); has_run = true)
      session.run({{"x", TensorView(&x, {1})}});
  });
  while (!has_run) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  std::exit(kOwnStatus);
}

TEST_F(Exit, LetsAStaticJoinItsThread) {
  EXPECT_EXIT(exit_with_a_static_worker(), ::testing::ExitedWithCode(kOwnStatus), "");
}

}  // namespace
}  // namespace ocellus::testing
