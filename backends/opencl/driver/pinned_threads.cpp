#include "backends/opencl/driver/pinned_threads.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "backends/opencl/driver/quirks.h"
#include "graph/base/system/environment.h"
#include "graph/base/system/machine.h"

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
    present_.push_back(os::own_thread_id());
    changed_.wait_for(lock, kLongestWait, [&] { return present_.size() == count_ || is_over_; });
    is_over_ = true;
    changed_.notify_all();
  }
  /// None unless all came.
  std::vector<os::ThreadId> threads() const {
    return present_.size() == count_ ? present_ : std::vector<os::ThreadId>();
  }

 private:
  size_t count_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<os::ThreadId> present_;
  bool is_over_ = false;
};

void attend_meeting(void* meeting) { (*static_cast<ThreadMeeting**>(meeting))->attend(); }

std::vector<os::ThreadId> find_driver_threads(const Device& device, const cl::Context& context) {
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

}  // namespace

void PinnedThreads::start(const Device& device, const cl::Context& context) {
  const std::string_view variable = quirks_of(device.info).setup.pinning_variable;
  const int64_t count = device.info.compute_units;
  if (!threads_.empty() || variable.empty() || os::variable(variable) || count < 2 ||
      count != usable_cores())
    return;
  cores_ = os::allowed_cores(os::process_id());
  if (count != std::ssize(cores_) ||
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
  const double foreign = os::busy_seconds(cores_) - processor_seconds();
  if (last_) {
    const double available = std::chrono::duration<double>(now - last_->time).count() *
                             static_cast<double>(cores_.size());
    set_pinned(foreign - last_->foreign_seconds < kMostForeignShare * available);
  }
  last_ = Sample{now, foreign};
}

/// An affinity that the application has chosen, for the process or for a thread, stays as it is.
void PinnedThreads::set_pinned(bool pins) const {
  if (os::allowed_cores(os::process_id()) != cores_) return;
  for (size_t i = 0; i < threads_.size(); ++i) {
    const std::vector one = {cores_[i]};
    if (os::allowed_cores(threads_[i]) == (pins ? cores_ : one))
      os::allow_cores(threads_[i], pins ? one : cores_);
  }
}

}  // namespace ocellus::opencl
