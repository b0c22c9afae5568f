#include "graph/base/system/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "graph/base/system/linux/descriptors.h"
#include "graph/base/system/linux/keeper.h"

namespace ocellus::os {
namespace {

/// They lie above the child's descriptors, so that setting up one of those cannot overwrite the
/// other.
std::array<File, 2> make_socket_pair() {
  std::array<int, 2> numbers{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, numbers.data()) != 0)
    throw std::system_error(errno, std::generic_category());
  std::array ends = {File(numbers[0]), File(numbers[1])};
  for (File& end : ends) {
    if (end.handle() > kControlDescriptor) continue;
    end = File(fcntl(descriptor_of(end), F_DUPFD_CLOEXEC, kControlDescriptor + 1));
    if (!end.is_open()) throw std::system_error(EMFILE, std::generic_category());
  }
  return ends;
}

/// The child has a process group of its own, so that a signal to the application's group, such as
/// Ctrl-C, does not look like a crash of the driver.
pid_t spawn_keeper(const std::filesystem::path& program, char* const* arguments, int jobs,
                   int control) {
  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  pid_t keeper = 0;
  int error = posix_spawn_file_actions_adddup2(&actions, jobs, kJobsDescriptor);
  if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, control, kControlDescriptor);
  if (error == 0)
    error = posix_spawn(&keeper, program.c_str(), &actions, &attributes, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
  return keeper;
}

/// keeper.h describes the other side.
class KeptWorker final : public WorkerProcess {
 public:
  KeptWorker(File jobs, File control, pid_t keeper)
      : WorkerProcess(std::move(jobs)), control_(std::move(control)), keeper_(keeper) {}

  ~KeptWorker() override {
    if (getpid() != owner_) return;
    dismiss();
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (!control_.is_closed() && std::chrono::steady_clock::now() < limit) {
      if (!control_.receive() && !control_.is_closed())
        control_.wait(std::chrono::milliseconds(50));
    }
    // Where the application reaps children, or ignores SIGCHLD, the number may be another's by now.
    if (waitpid(keeper_, nullptr, WNOHANG) != 0) return;
    if (!control_.is_closed()) kill(keeper_, SIGKILL);
    while (waitpid(keeper_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  std::int64_t id() const override { return keeper_; }

  std::optional<std::string> receive() override {
    if (std::optional<std::string> reply = jobs_.receive()) return reply;
    while (state_ == State::Running) {
      const std::optional<std::string> report = control_.receive();
      if (!report && !control_.is_closed()) break;
      if (!report) {
        state_ = has_started_ ? State::Ended : State::NeverStarted;
        cause_ = "was killed";
      } else if (*report == kStartedReport) {
        has_started_ = true;
      } else {
        state_ = *report == kOtherBuildReport ? State::OtherBuild : State::Ended;
        cause_ = *report;
      }
    }
    return std::nullopt;
  }

  /// The keeper sees the end, even if a forked process holds a copy of this one.
  void dismiss() const override {
    if (getpid() == owner_) shutdown(static_cast<int>(control_.handle()), SHUT_WR);
  }

  void add_channels(std::vector<const Channel*>& channels) const override {
    channels.insert(channels.end(), {&jobs_, &control_});
  }

 private:
  void apply_pause() override { control_.send(is_paused() ? kPauseOrder : kResumeOrder); }

  Channel control_;
  pid_t owner_ = getpid();  ///< A forked copy of that process must leave this one alone.
  pid_t keeper_;
  bool has_started_ = false;
};

}  // namespace

std::unique_ptr<WorkerProcess> WorkerProcess::start(const std::filesystem::path& program,
                                                    std::string name, std::string build,
                                                    std::string argument) {
  std::array<File, 2> jobs = make_socket_pair();
  std::array<File, 2> control = make_socket_pair();
  std::string parent = std::to_string(getpid());
  const std::array<char*, 5> arguments = {name.data(), parent.data(), build.data(), argument.data(),
                                          nullptr};
  const pid_t keeper =
      spawn_keeper(program, arguments.data(), descriptor_of(jobs[1]), descriptor_of(control[1]));
  return std::make_unique<KeptWorker>(std::move(jobs[0]), std::move(control[0]), keeper);
}

}  // namespace ocellus::os
