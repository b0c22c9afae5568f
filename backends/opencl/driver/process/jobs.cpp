#include "backends/opencl/driver/process/jobs.h"

#include <algorithm>
#include <deque>
#include <list>

#include "backends/background_work.h"
#include "backends/driver_life.h"
#include "backends/opencl/driver/process/pool.h"
#include "backends/opencl/driver/process/wire.h"
#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/progress.h"
#include "graph/base/system/machine.h"

namespace ocellus::opencl {
namespace {

using JobClock = std::chrono::steady_clock;

/// What one process holds of the host, and of a GPU, with a large program.
constexpr int64_t kBytesForProcess = 512 << 20;
constexpr std::chrono::milliseconds kJobTick{20};
/// A longer gap between two looks means that this process was suspended, or the machine asleep.
constexpr JobClock::duration kLongestCountedTick = std::chrono::seconds(1);

class JobRun {
 public:
  JobRun(const JobSetting& setting, const Task& task, std::span<const std::string> inputs,
         const JobDone& on_done)
      : setting_(setting), task_(task), inputs_(inputs), on_done_(on_done) {
    for (size_t i = 0; i < inputs.size(); ++i) pending_.push_back(i);
    std::ranges::stable_sort(pending_, std::greater(), [&](size_t i) { return inputs[i].size(); });
    if (is_unserved(address_.identity)) most_ = 0;
  }
  JobRun(const JobRun&) = delete;
  JobRun& operator=(const JobRun&) = delete;
  ~JobRun() {
    for (const Busy& busy : busy_) {
      if (busy.process) busy.process->dismiss();
    }
    if (!has_finished_) end_idle_processes();
  }

  std::vector<size_t> finish() {
    Activity activity(task_.activity);
    JobClock::time_point last = JobClock::now();
    while (!busy_.empty() || (!pending_.empty() && most_ > 0)) {
      activity.count(inputs_.size() - pending_.size() - busy_.size(), inputs_.size());
      safe_point();
      pace();
      const JobClock::time_point now = JobClock::now();
      const JobClock::duration tick = std::min(now - std::exchange(last, now), kLongestCountedTick);
      for (auto busy = busy_.begin(); busy != busy_.end();)
        busy = has_ended(*busy, tick) ? busy_.erase(busy) : std::next(busy);
    }
    has_finished_ = true;
    return {pending_.begin(), pending_.end()};
  }

 private:
  struct Busy {
    size_t position;
    std::unique_ptr<Seat> seat;
    std::unique_ptr<CompilerProcess> process;
    JobClock::duration spent{};
  };

  /// Starts, pauses and resumes as many as are allowed, and waits for a moment.
  void pace() {
    const int64_t allowed = background_ != nullptr ? background_->allowed_processes() : most_;
    while (!pending_.empty() && std::ssize(busy_) < std::min(allowed, most_) && start_next()) {
    }
    std::vector<const os::Channel*> channels;
    int64_t place = 0;
    for (const Busy& busy : busy_) {
      busy.process->set_paused(background_ != nullptr && place++ >= allowed);
      busy.process->add_channels(channels);
    }
    if (most_ > 0) os::Channel::wait(channels, kJobTick);
  }

  bool start_next() {
    // A caller that waits always gets one, whatever other sessions are doing.
    const bool is_owed = background_ == nullptr && busy_.empty();
    std::unique_ptr<Seat> seat = Seat::take(background_ != nullptr, is_owed ? INT64_MAX : room_);
    if (!seat) return false;
    std::unique_ptr<CompilerProcess> process = take_idle_process(address_.identity);
    if (!process) process = start_compiler(setting_.device.info.platform);
    if (!process) {
      most_ = std::ssize(busy_);
      return false;
    }
    process->send(to_wire(JobMessage{address_, setting_.schedule, setting_.max_launch_ms,
                                     std::string(task_.activity), inputs_[pending_.front()]}));
    busy_.push_back({pending_.front(), std::move(seat), std::move(process)});
    pending_.pop_front();
    return true;
  }

  bool has_ended(Busy& busy, JobClock::duration tick) {
    CompilerProcess& process = *busy.process;
    if (const std::optional<std::string> reply = process.receive()) {
      take_reply(busy, *reply);
      return true;
    }
    switch (process.state()) {
      case CompilerProcess::State::Running: break;
      case CompilerProcess::State::Ended: fail_as(process.cause());
      case CompilerProcess::State::NeverStarted:
        take_back(busy, "it did not start", /*would_recur=*/false);
        return true;
      case CompilerProcess::State::OtherBuild:
        log_warning("compiling will be slower, since ocellus-compiler is of another build");
        take_back(busy, "it is of another build", /*would_recur=*/true);
        return true;
    }
    if (!process.is_paused()) busy.spent += tick;
    if (busy.spent > task_.limit) fail_as(fmt::format("hung for {} s", task_.limit.count()));
    return false;
  }

  void take_reply(Busy& busy, const std::string& bytes) {
    ReplyMessage reply;
    from_wire(bytes, reply);
    for (const auto& [level, message] : reply.log)
      level == LogLevel::Warning ? log_warning(message) : log_info(message);
    if (reply.outcome == ReplyMessage::Outcome::Declined)
      return take_back(busy, reply.text, /*would_recur=*/true);
    if (reply.status != CL_SUCCESS) throw DriverError(reply.status, reply.text);
    if (reply.outcome == ReplyMessage::Outcome::Failed) throw Error(reply.code, reply.text);
    if (on_done_(busy.position, std::move(reply.text)))
      keep_idle_process(address_.identity, std::move(busy.process));
  }

  /// The other processes will do the job. They may have taken the last of the device's memory.
  void take_back(const Busy& busy, const std::string& reason, bool would_recur) {
    log_info(fmt::format("a compiler process is not used: {}", reason));
    pending_.push_front(busy.position);
    most_ = std::ssize(busy_) - 1;
    if (most_ == 0 && would_recur) mark_unserved(address_.identity);
  }

  [[noreturn]] void fail_as(const std::string& cause) const {
    fail(ErrorCode::Device, "the process that ran the OpenCL driver of {} {} while {}",
         setting_.device.info.name, cause, task_.activity);
  }

  const JobSetting& setting_;
  const Task& task_;
  std::span<const std::string> inputs_;
  const JobDone& on_done_;
  BackgroundWork* const background_ = BackgroundWork::current();
  const DeviceAddress address_ = address_of_device(setting_.device.handle);
  const int64_t room_ = most_compiler_processes(setting_.device);  ///< For all sessions.
  int64_t most_ = CallLimits::threads(room_);                      ///< For this call.
  std::deque<size_t> pending_;
  std::list<Busy> busy_;  ///< The oldest first.
  bool has_finished_ = false;
};

}  // namespace

int64_t most_compiler_processes(const Device& device) {
  int64_t bytes = free_memory_bytes() / 2;
  // OpenCL does not say how much of a device's memory is free. A process that finds too little
  // declines its job.
  if (device.handle.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE)
    bytes = std::min(bytes, device.info.memory_bytes / 4);
  return std::clamp<int64_t>(bytes / kBytesForProcess, 1, usable_cores());
}

std::vector<size_t> run_in_processes(const JobSetting& setting, const Task& task,
                                     std::span<const std::string> inputs, const JobDone& on_done) {
  const DeviceReleased released;
  return JobRun(setting, task, inputs, on_done).finish();
}

}  // namespace ocellus::opencl
