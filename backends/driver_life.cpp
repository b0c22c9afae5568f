#include "backends/driver_life.h"

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "graph/base/fail.h"
#include "graph/base/progress.h"
#include "graph/base/system/threads.h"

namespace ocellus {
namespace {

using ExitClock = std::chrono::steady_clock;

/// Longer than a compile. A call that takes more has hung, and must not keep the process alive.
constexpr std::chrono::minutes kLongestExitWait{5};
/// A process that outlives this is taken to be joining a held thread, which is therefore let go.
constexpr std::chrono::seconds kLongestHold{2};
// Polling takes no lock, which a fork or a signal handler could find taken.
constexpr std::chrono::milliseconds kExitPoll{1};

std::atomic<bool> exiting = false;
std::atomic<bool> forked = false;
std::atomic<int> forks = 0;
std::atomic<int> threads_in_calls = 0;
std::atomic<ExitClock::time_point> held_until = ExitClock::time_point::max();
thread_local int call_depth = 0;
thread_local bool is_exiting_thread = false;

int own_calls() { return call_depth > 0 ? 1 : 0; }

void begin_exit() {
  if (exiting.exchange(true)) return;
  is_exiting_thread = true;
  if (os::has_exit_ended_threads()) return;
  const ExitClock::time_point limit = ExitClock::now() + kLongestExitWait;
  while (threads_in_calls > own_calls() && ExitClock::now() < limit)
    std::this_thread::sleep_for(kExitPoll);
  held_until = ExitClock::now() + kLongestHold;
}

bool is_held() { return exiting && !is_exiting_thread && ExitClock::now() < held_until.load(); }

void leave_calls() {
  --threads_in_calls;
  while (is_held()) std::this_thread::sleep_for(kExitPoll);
}

void enter_calls() {
  // Counted first, so that either the exit sees this thread or this thread sees the exit.
  for (++threads_in_calls; is_held(); ++threads_in_calls) leave_calls();
}

void begin_call() {
  if (call_depth++ == 0) enter_calls();
}

void end_call() {
  if (--call_depth > 0) return;
  // For an exit from another thread than the main one. Handlers run newest first, and a driver
  // adds its own as it goes, so this one is added again, ever more rarely.
  static std::atomic<std::uint64_t> calls = 0;
  if (std::has_single_bit(++calls) && !exiting) std::atexit(begin_exit);
  leave_calls();
}

/// The main thread may never call the library, but it is usually the one that loads it.
[[maybe_unused]] const bool kWatchesFromLoading = [] {
  watch_for_exit();
  return os::on_fork(nullptr, nullptr, [] {
    ++forks;
    threads_in_calls = own_calls();
  });
}();

}  // namespace

bool is_main_thread() { return os::own_thread_id() == os::main_thread_id(); }

void watch_for_exit() { os::call_early_at_exit(begin_exit); }

void check_not_forked() {
  [[maybe_unused]] static const bool watch = os::on_fork(nullptr, nullptr, [] { forked = true; });
  if (!forked) return;
  fail(ErrorCode::Device,
       "this process was forked from one that had used OpenCL, which drivers do not survive: fork "
       "before the first session, or in Python start workers with the method 'spawn'");
}

int fork_count() { return forks; }

bool is_driver_gone() { return exiting || forked || os::has_exit_ended_threads(); }

DriverCall::DriverCall() { begin_call(); }
DriverCall::~DriverCall() { end_call(); }

OutsideDriver::OutsideDriver() : depth_(std::exchange(call_depth, 0)) {
  if (depth_ > 0) leave_calls();
}

OutsideDriver::~OutsideDriver() {
  if (depth_ > 0) enter_calls();
  call_depth = depth_;
}

void DriverMutex::lock() {
  mutex_.lock();
  begin_call();
}

void DriverMutex::unlock() {
  mutex_.unlock();
  end_call();
}

void safe_point() {
  if (exiting) {
    const OutsideDriver held;
  }
  poll_caller();
}

}  // namespace ocellus
