#include "graph/base/system/linux/keeper.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "graph/base/system/worker_process.h"

namespace ocellus::os {
namespace {

/// A parent that has forked leaves the control channel open when it dies, so it is looked for too.
constexpr std::chrono::milliseconds kKeeperTick{100};
/// A worker that is stuck in the kernel does not die at once, and is left to the system.
constexpr std::chrono::milliseconds kLongestReaping{700};

volatile std::sig_atomic_t is_told_to_end = 0;

/// Drops what the process has from the application, or from the thread that started it.
void shed_inheritance(int parent, const char* name) {
  // Those that are closed by exec were opened since, by this program's own libraries.
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; !error && file != end;
       file.increment(error)) {
    const int descriptor = std::atoi(file->path().filename().c_str());
    if (descriptor > kControlDescriptor && fcntl(descriptor, F_GETFD) == 0) close(descriptor);
  }
  for (const int descriptor : {kJobsDescriptor, kControlDescriptor})
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  // What a driver prints must stay out of the application's results.
  const int nothing = open("/dev/null", O_RDWR);
  dup2(nothing, STDIN_FILENO);
  if (fcntl(STDERR_FILENO, F_GETFD) < 0) dup2(nothing, STDERR_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  if (nothing > kControlDescriptor) close(nothing);
  std::signal(SIGTTOU, SIG_IGN);
  cpu_set_t cores;
  if (sched_getaffinity(parent, sizeof cores, &cores) == 0)
    sched_setaffinity(0, sizeof cores, &cores);
  prctl(PR_SET_NAME, name);
}

std::filesystem::path make_worker_folder() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "ocellus-XXXXXX";
  return !error && mkdtemp(name.data()) != nullptr ? name : "";
}

/// It is not reaped yet, so that its number still names its group.
std::optional<std::string> how_it_ended(pid_t worker) {
  siginfo_t end{};
  waitid(P_PID, static_cast<id_t>(worker), &end, WEXITED | WNOHANG | WNOWAIT);
  if (end.si_pid == 0) return std::nullopt;
  if (end.si_code == CLD_EXITED) return fmt::format("exited with status {}", end.si_status);
  if (end.si_status == SIGKILL) return "was killed, perhaps for want of memory,";
  return fmt::format("crashed with signal {} ({})", end.si_status, strsignal(end.si_status));
}

void watch_worker(Channel& control, int parent, pid_t worker) {
  struct sigaction action{};
  action.sa_handler = [](int number) {
    if (number != SIGCHLD) is_told_to_end = 1;
  };
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaction(number, &action, nullptr);
  control.send(kStartedReport);
  while (is_told_to_end == 0 && getppid() == parent) {
    while (const std::optional<std::string> order = control.receive())
      kill(-worker, *order == kPauseOrder ? SIGSTOP : SIGCONT);
    if (control.is_closed()) return;
    if (const std::optional<std::string> cause = how_it_ended(worker)) return control.send(*cause);
    control.wait(kKeeperTick);
  }
}

/// Has the system kill this process's group when the pipe's other end closes. Only the keeper
/// holds that end, so a keeper that is itself killed leaves none of the driver's programs behind.
void end_group_with(int lifeline) {
  fcntl(lifeline, F_SETOWN, -getpid());
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
}

void end_group(pid_t worker) {
  kill(-worker, SIGKILL);
  const auto limit = std::chrono::steady_clock::now() + kLongestReaping;
  while (waitpid(-1, nullptr, WNOHANG) >= 0 && std::chrono::steady_clock::now() < limit)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

Workplace become_worker(std::span<char* const> arguments, std::string_view build,
                        bool wants_folder) {
  const int parent = std::atoi(arguments[1]);
  const bool is_same_build = build == arguments[2];
  shed_inheritance(parent, arguments[0]);
  Channel control{File(kControlDescriptor)};
  if (!is_same_build) control.send(kOtherBuildReport);
  std::array<int, 2> lifeline{};
  if (!is_same_build || getppid() != parent || pipe2(lifeline.data(), O_CLOEXEC) != 0) _exit(1);
  // The worker's own children come to the keeper when it dies.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::filesystem::path folder = wants_folder ? make_worker_folder() : "";
  const pid_t keeper = getpid();
  const pid_t worker = fork();
  if (worker == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    end_group_with(lifeline[0]);
    close(lifeline[1]);
    if (getppid() != keeper) _exit(1);
    return {std::make_unique<Channel>(File(kJobsDescriptor)), folder};
  }
  close(kJobsDescriptor);
  if (worker > 0) {
    setpgid(worker, worker);
    watch_worker(control, parent, worker);
    end_group(worker);
  }
  std::error_code ignored;
  if (!folder.empty()) std::filesystem::remove_all(folder, ignored);
  _exit(0);
}

}  // namespace ocellus::os
