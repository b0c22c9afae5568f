#include "graph/base/system/program.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <initializer_list>

namespace ocellus::os {
namespace {

void set_handler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void start_program(int&, char**&) {}

void handle_interruptions(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A shell has a job in the background ignore Ctrl-C, and nohup has it ignore a hang-up.
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) set_handler(signal, handler);
  }
}

void handle_interruptions_always(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM}) set_handler(signal, handler);
  set_handler(SIGPIPE, SIG_IGN);
}

void die_of(int signal) {
  set_handler(signal, SIG_DFL);
  raise(signal);
  _exit(128 + signal);  // The first process of a container cannot be killed so.
}

void die_soon_of(int signal) {
  static std::atomic<int> fatal = 0;
  fatal = signal;
  set_handler(SIGALRM, [](int) { die_of(fatal); });
  ualarm(kInterruptionGrace.count() * 1000, 0);
}

void wait_for_children() {
  while (wait(nullptr) > 0) {
  }
}

}  // namespace ocellus::os
