#include "backends/driver_life.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

std::atomic<bool> exiting = false;
std::atomic<bool> forked = false;

}  // namespace

void watch_for_exit() {
  // The main thread's own objects are destroyed ahead of every static.
  struct Watch {
    ~Watch() { exiting = true; }
  };
  if (syscall(SYS_gettid) == getpid()) {
    static thread_local const Watch watch;
  }
}

void check_not_forked() {
  [[maybe_unused]] static const int watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });
  if (!forked) return;
  fail(ErrorCode::Device,
       "this process was forked from one that had used OpenCL, which drivers do not survive: fork "
       "before the first session, or in Python start workers with the method 'spawn'");
}

bool is_driver_gone() { return exiting || forked; }

}  // namespace ocellus
