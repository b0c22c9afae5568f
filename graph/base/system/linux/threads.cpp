#include "graph/base/system/threads.h"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>

namespace ocellus::os {

/// glibc has no gettid before 2.30, and the wheel is built for 2.28.
ThreadId own_thread_id() { return ::syscall(SYS_gettid); }
ThreadId main_thread_id() { return ::getpid(); }
std::int64_t process_id() { return ::getpid(); }

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  ::pthread_atfork(before, in_parent, in_child);
  return true;
}

void call_early_at_exit(void (*action)()) {
  // The main thread's own objects are destroyed ahead of every static.
  struct Watch {
    void (*action)();
    ~Watch() { action(); }
  };
  if (own_thread_id() == main_thread_id()) {
    static thread_local const Watch watch{action};
  }
}

bool has_exit_ended_threads() { return false; }

void detach_from_starter() {
  cpu_set_t cores;
  if (sched_getaffinity(getpid(), sizeof cores, &cores) == 0)
    sched_setaffinity(0, sizeof cores, &cores);
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

int current_core() { return sched_getcpu(); }

void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

std::vector<int> allowed_cores(ThreadId thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(static_cast<pid_t>(thread), sizeof allowed, &allowed) != 0) return {};
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

void allow_cores(ThreadId thread, std::span<const int> cores) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (const int core : cores) CPU_SET(core, &allowed);
  sched_setaffinity(static_cast<pid_t>(thread), sizeof allowed, &allowed);
}

double busy_seconds(std::span<const int> cores) {
  // A line is "cpu3 user nice system ...", in ticks.
  std::ifstream file("/proc/stat");
  std::int64_t ticks = 0;
  std::string line;
  std::getline(file, line);  // The sum over all cores.
  while (std::getline(file, line) && line.starts_with("cpu")) {
    int core = 0;
    std::int64_t user = 0;
    std::int64_t nice = 0;
    std::int64_t system = 0;
    std::istringstream(line.substr(3)) >> core >> user >> nice >> system;
    if (std::ranges::binary_search(cores, core)) ticks += user + nice + system;
  }
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace ocellus::os
