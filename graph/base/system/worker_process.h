// A process that does jobs for this one, and that ends with it, with all that it has started.
// Ctrl-C does not reach it, and what it prints goes to standard error.
#pragma once

#include <memory>
#include <vector>

#include "graph/base/system/channel.h"

namespace ocellus::os {

/// As its parent sees it.
class WorkerProcess {
 public:
  enum class State : std::uint8_t {
    Running,
    NeverStarted,  ///< The system could not load the program, or would not let it fork.
    OtherBuild,    ///< The program belongs to another build of Ocellus.
    Ended,
  };

  /// The program's arguments are `name`, one for become_worker, `build` and `argument`. Throws
  /// std::system_error if the system refuses.
  static std::unique_ptr<WorkerProcess> start(const std::filesystem::path& program,
                                              std::string name, std::string build,
                                              std::string argument);
  /// Ends it, with all that it has started, and waits for that for at most a second.
  virtual ~WorkerProcess() = default;

  virtual std::int64_t id() const = 0;
  void send(std::string_view job) {
    ++jobs_sent_;
    jobs_.send(job);
  }
  /// The reply to the job, if it has come. It also brings `state` up to date.
  virtual std::optional<std::string> receive() = 0;
  State state() const { return state_; }
  /// Once it has Ended. It completes "the process ...".
  const std::string& cause() const { return cause_; }
  std::int64_t jobs_sent() const { return jobs_sent_; }
  /// Linux stops it. Windows leaves it the time that no other process wants.
  void set_paused(bool is_paused) {
    if (std::exchange(is_paused_, is_paused) != is_paused) apply_pause();
  }
  bool is_paused() const { return is_paused_; }
  /// Tells it to end, so that several can do so at once.
  virtual void dismiss() const = 0;
  /// Adds what must be waited on for a reply or an end.
  virtual void add_channels(std::vector<const Channel*>& channels) const = 0;

 protected:
  explicit WorkerProcess(File jobs) : jobs_(std::move(jobs)) {}
  virtual void apply_pause() = 0;

  Channel jobs_;
  State state_ = State::Running;
  std::string cause_;

 private:
  std::int64_t jobs_sent_ = 0;
  bool is_paused_ = false;
};

// What a worker says first.
constexpr std::string_view kStartedReport = "started";
constexpr std::string_view kOtherBuildReport = "other build";

struct Workplace {
  std::unique_ptr<Channel> jobs;
  /// A new one, which lasts as long as the worker. Empty on Windows, and if none can be made.
  std::filesystem::path folder;
};

/// The worker's own side, which takes the program's first three arguments. It does not return
/// unless the third of them is `build`.
Workplace become_worker(std::span<char* const> arguments, std::string_view build,
                        bool wants_folder);

}  // namespace ocellus::os
