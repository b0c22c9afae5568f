#include "graph/base/thread_pool.h"

#include <gtest/gtest.h>
#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "graph/base/call_limits.h"
#include "graph/base/system/machine.h"

namespace ocellus::testing {
namespace {

/// Returns only if two actions are under way at once.
void meet_in_the_pool() {
  std::latch together(2);
  parallel_for(2, 2, [&](size_t) { together.arrive_and_wait(); });
}

std::set<std::thread::id> threads_that_serve(int64_t threads) {
  std::mutex mutex;
  std::set<std::thread::id> seen;
  parallel_for(2000, threads, [&](size_t) {
    std::this_thread::yield();
    const std::lock_guard lock(mutex);
    seen.insert(std::this_thread::get_id());
  });
  return seen;
}

TEST(ThreadPool, CallsTheActionOnceForEachNumber) {
  for (const size_t count : {0, 1, 200}) {
    for (const int64_t threads : {0, 1, 3}) {
      std::vector<int> calls(count);
      parallel_for(count, threads, [&](size_t number) { ++calls[number]; });
      EXPECT_EQ(calls, std::vector(count, 1));
    }
  }
}

TEST(ThreadPool, RunsActionsSideBySideOnNoMoreThreadsThanCores) {
  if (usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  meet_in_the_pool();
  EXPECT_LE(std::ssize(threads_that_serve(1000)), usable_cores());
}

TEST(ThreadPool, KeepsToTheCallersLimit) {
  const CallLimits limits(1, {});
  EXPECT_EQ(threads_that_serve(8), std::set{std::this_thread::get_id()});
}

TEST(ThreadPool, RethrowsAWorkersFailureAndGoesOn) {
  if (usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  std::latch together(2);
  const auto fail_on_a_worker = [&, caller = std::this_thread::get_id()](size_t) {
    together.arrive_and_wait();
    if (std::this_thread::get_id() != caller) throw std::out_of_range("on a worker");
  };
  EXPECT_THROW(parallel_for(2, 2, fail_on_a_worker), std::out_of_range);
  meet_in_the_pool();
}

TEST(ThreadPool, ServesCallsThatOverlapAndNest) {
  std::atomic<size_t> sum = 0;
  const auto add_up = [&] {
    parallel_for(50, 4, [&](size_t) { parallel_for(10, 4, [&](size_t i) { sum += i; }); });
  };
  {
    const std::jthread first(add_up);
    const std::jthread second(add_up);
    add_up();
  }
  EXPECT_EQ(sum, 3U * 50 * 45);
}

#ifndef _WIN32
// A suite of its own, since ThreadSanitizer allows such a child no threads.
TEST(ThreadPoolAfterFork, HasWorkersAgain) {
  if (usable_cores() < 2) GTEST_SKIP() << "needs two cores";
  meet_in_the_pool();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_in_the_pool();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

}  // namespace
}  // namespace ocellus::testing
