#include "backends/opencl/driver/launch_order.h"

#include <map>
#include <mutex>

#include "backends/driver_life.h"

namespace ocellus::opencl {
namespace {

struct OpenLaunch {
  const LaunchOrder* owner;
  cl_command_queue queue;
  LaunchGrid grid;
  cl::Event done;

  /// A launch that has failed has a status below CL_COMPLETE.
  bool has_ended() const {
    cl_int status = CL_QUEUED;
    done.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &status);
    return status <= CL_COMPLETE;
  }
  /// If the launch itself fails, that is for its own session to report.
  void await() const {
    const cl_int status = done.wait();
    if (status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) check(status, "wait for a kernel");
  }
};

/// The last launch of each kernel, for each queue and grid.
struct OpenLaunches {
  std::mutex mutex;
  std::map<std::string, std::vector<OpenLaunch>> by_kernel;
};

OpenLaunches& open_launches() {
  // Never destroyed, so that a Session in a static can still use it at exit.
  static auto& all = *new OpenLaunches;
  return all;
}

}  // namespace

void enqueue_kernel(const cl::CommandQueue& queue, const cl::Kernel& kernel, const LaunchGrid& grid,
                    cl::Event* event) {
  const cl::NDRange offset = grid.first_item == 0 ? cl::NullRange : cl::NDRange(grid.first_item);
  check(queue.enqueueNDRangeKernel(kernel, offset, grid.items, grid.group_size, nullptr, event),
        "launch a kernel");
}

LaunchOrder::~LaunchOrder() {
  if (is_driver_gone()) return;
  OpenLaunches& all = open_launches();
  const std::lock_guard lock(all.mutex);
  for (auto& [name, launches] : all.by_kernel)
    std::erase_if(launches, [&](const OpenLaunch& launch) { return launch.owner == this; });
}

void LaunchOrder::enqueue(const cl::CommandQueue& queue, const cl::Kernel& kernel,
                          const LaunchGrid& grid, cl::Event* event) const {
  OpenLaunches& all = open_launches();
  const std::lock_guard lock(all.mutex);
  std::vector<OpenLaunch>& launches = all.by_kernel[kernel.getInfo<CL_KERNEL_FUNCTION_NAME>()];
  for (const OpenLaunch& other : launches) {
    if (other.queue != queue() && other.grid != grid) other.await();
  }
  cl::Event done;
  enqueue_kernel(queue, kernel, grid, &done);
  std::erase_if(launches, [&](const OpenLaunch& other) {
    return (other.queue == queue() && other.grid == grid) || other.has_ended();
  });
  launches.push_back({this, queue(), grid, done});
  if (event != nullptr) *event = done;
}

void LaunchOrder::between_launches(const std::function<void()>& action) {
  OpenLaunches& all = open_launches();
  const std::lock_guard lock(all.mutex);
  for (const auto& [name, launches] : all.by_kernel) {
    for (const OpenLaunch& launch : launches) {
      if (!launch.has_ended()) launch.await();
    }
  }
  action();
}

}  // namespace ocellus::opencl
