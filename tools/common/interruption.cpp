#include "tools/common/interruption.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "backends/opencl/driver/process/pool.h"

namespace ocellus::cli {
namespace {

constexpr useconds_t kGraceMicroseconds = 500'000;

// A handler can reach nothing but globals.
std::atomic<int> caught_signal = 0;
std::atomic<bool> finishes_first = false;

void set_handler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(signal, &action, nullptr);
}

[[noreturn]] void die_of(int signal) {
  set_handler(signal, SIG_DFL);
  raise(signal);
  _exit(128 + signal);  // The first process of a container cannot be killed so.
}

void start_alarm() {
  set_handler(SIGALRM, [](int) { die_of(caught_signal); });
  ualarm(kGraceMicroseconds, 0);
}

void on_interruption(int signal) {
  if (caught_signal.exchange(signal) != 0) die_of(signal);
  if (!finishes_first) start_alarm();
}

}  // namespace

void catch_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A shell has a job in the background ignore Ctrl-C, and nohup has it ignore a hang-up.
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) set_handler(signal, on_interruption);
  }
}

void finish_when_interrupted() {
  finishes_first = true;
  for (const int signal : {SIGINT, SIGTERM}) set_handler(signal, on_interruption);
  // A reader of the results that goes away is then an ordinary failure.
  set_handler(SIGPIPE, SIG_IGN);
}

void forgive_ctrl_c() {
  if (finishes_first && caught_signal == SIGINT) caught_signal = 0;
}

bool is_interrupted() { return caught_signal != 0; }

void die_if_interrupted() {
  if (!is_interrupted()) return;
  if (finishes_first) start_alarm();
  opencl::end_idle_processes();
  // A session's thread in the background is ending its own. The alarm bounds this wait.
  while (wait(nullptr) > 0) {
  }
  die_of(caught_signal);
}

}  // namespace ocellus::cli
