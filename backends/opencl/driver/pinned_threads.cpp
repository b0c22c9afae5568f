#include "backends/opencl/driver/pinned_threads.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <mutex>
#include <sstream>

#include "backends/opencl/driver/quirks.h"
#include "graph/base/cores.h"
#include "graph/base/thread_id.h"

namespace ocellus::opencl {
namespace {

/// OpenCL names no thread, but a native kernel runs on one. As many of those as there are threads
/// wait for each other, so that each has its own.
class ThreadMeeting {
 public:
  explicit ThreadMeeting(size_t count) : count_(count) { present_.reserve(count); }

  void attend() {
    // A thread that takes longer is busy with another session's kernel.
    constexpr std::chrono::milliseconds kLongestWait(100);
    std::unique_lock lock(mutex_);
    if (is_over_) return;
    present_.push_back(own_thread_id());
    changed_.wait_for(lock, kLongestWait, [&] { return present_.size() == count_ || is_over_; });
    is_over_ = true;
    changed_.notify_all();
  }
  /// None unless all came.
  std::vector<pid_t> threads() const {
    return present_.size() == count_ ? present_ : std::vector<pid_t>();
  }

 private:
  size_t count_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<pid_t> present_;
  bool is_over_ = false;
};

void attend_meeting(void* meeting) { (*static_cast<ThreadMeeting**>(meeting))->attend(); }

std::vector<pid_t> find_driver_threads(const Device& device, const cl::Context& context) {
  std::vector<cl::CommandQueue> queues;
  for (int64_t i = 0; i < device.info.compute_units; ++i) {
    queues.push_back(create<cl::CommandQueue>("create a queue", context, device.handle,
                                              cl_command_queue_properties{0}));
  }
  ThreadMeeting meeting(queues.size());
  ThreadMeeting* address = &meeting;
  // If one of these fails, the others wait in vain.
  for (const cl::CommandQueue& queue : queues) {
    OCELLUS_LOADED(clEnqueueNativeKernel)(queue(), attend_meeting, static_cast<void*>(&address),
                                          sizeof(void*), 0, nullptr, nullptr, 0, nullptr, nullptr);
  }
  for (const cl::CommandQueue& queue : queues) queue.finish();
  return meeting.threads();
}

bool has_affinity(pid_t thread, const cpu_set_t& cores) {
  cpu_set_t own;
  return sched_getaffinity(thread, sizeof own, &own) == 0 && CPU_EQUAL(&own, &cores);
}

/// That these cores have spent in any process. A line is "cpu3 user nice system ...", in ticks.
double busy_seconds(const cpu_set_t& cores) {
  std::ifstream file("/proc/stat");
  int64_t ticks = 0;
  std::string line;
  std::getline(file, line);  // The sum over all cores.
  while (std::getline(file, line) && line.starts_with("cpu")) {
    size_t core = 0;
    int64_t user = 0;
    int64_t nice = 0;
    int64_t system = 0;
    std::istringstream(line.substr(3)) >> core >> user >> nice >> system;
    if (CPU_ISSET(core, &cores)) ticks += user + nice + system;
  }
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

void PinnedThreads::start(const Device& device, const cl::Context& context) {
  const std::string variable(quirks_of(device.info).setup.pinning_variable);
  const int64_t count = device.info.compute_units;
  if (!threads_.empty() || variable.empty() || std::getenv(variable.c_str()) != nullptr ||
      count < 2 || count != usable_cores() ||
      sched_getaffinity(getpid(), sizeof cores_, &cores_) != 0 || count != CPU_COUNT(&cores_) ||
      (device.handle.getInfo<CL_DEVICE_EXECUTION_CAPABILITIES>() & CL_EXEC_NATIVE_KERNEL) == 0)
    return;
  threads_ = find_driver_threads(device, context);
  std::ranges::sort(threads_);
  set_pinned(true);
}

void PinnedThreads::review() {
  // Linux counts in ticks of 10 ms.
  constexpr std::chrono::milliseconds kInterval(250);
  // A second process like this one takes half.
  constexpr double kMostForeignShare = 0.3;
  if (threads_.empty()) return;
  const auto now = std::chrono::steady_clock::now();
  if (last_ && now - last_->time < kInterval) return;
  const double foreign = busy_seconds(cores_) - static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  if (last_) {
    const double available =
        std::chrono::duration<double>(now - last_->time).count() * CPU_COUNT(&cores_);
    set_pinned(foreign - last_->foreign_seconds < kMostForeignShare * available);
  }
  last_ = Sample{now, foreign};
}

/// An affinity that the application has chosen, for the process or for a thread, stays as it is.
void PinnedThreads::set_pinned(bool pins) const {
  if (!has_affinity(getpid(), cores_)) return;
  int core = 0;
  for (const pid_t thread : threads_) {
    while (!CPU_ISSET(core, &cores_)) ++core;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    if (has_affinity(thread, pins ? cores_ : one))
      sched_setaffinity(thread, sizeof one, pins ? &one : &cores_);
    ++core;
  }
}

}  // namespace ocellus::opencl
