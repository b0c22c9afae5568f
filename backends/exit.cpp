#include "backends/exit.h"

#include <unistd.h>

#include <atomic>

namespace ocellus {
namespace {

std::atomic<bool> exiting = false;

}  // namespace

void watch_for_exit() {
  // The main thread's own objects are destroyed ahead of every static.
  struct Watch {
    ~Watch() { exiting = true; }
  };
  if (gettid() == getpid()) {
    static thread_local const Watch watch;
  }
}

bool is_exiting() { return exiting; }

}  // namespace ocellus
