#include "tools/common/interruption.h"

#include <atomic>

#include "backends/opencl/driver/process/pool.h"
#include "graph/base/system/program.h"

namespace ocellus::cli {
namespace {

// A handler can reach nothing but globals.
std::atomic<int> caught_signal = 0;
std::atomic<bool> finishes_first = false;

void on_interruption(int signal) {
  if (caught_signal.exchange(signal) != 0) os::die_of(signal);
  if (!finishes_first) os::die_soon_of(signal);
}

}  // namespace

void catch_interruptions() { os::handle_interruptions(on_interruption); }

void finish_when_interrupted() {
  finishes_first = true;
  os::handle_interruptions_always(on_interruption);
}

void forgive_ctrl_c() {
  if (finishes_first && caught_signal == SIGINT) caught_signal = 0;
}

bool is_interrupted() { return caught_signal != 0; }

void die_if_interrupted() {
  if (!is_interrupted()) return;
  if (finishes_first) os::die_soon_of(caught_signal);
  opencl::end_idle_processes();
  // A session's thread in the background is ending its own. The grace bounds this wait.
  os::wait_for_children();
  os::die_of(caught_signal);
}

}  // namespace ocellus::cli
