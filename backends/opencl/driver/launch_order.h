// Keeps the sessions of a process from using one kernel in two forms at once.
//
// PoCL before 6.0 loads a form of a kernel for each size of grid, and one more when it is asked for
// the program's binary. It counts the launches that use each form, but takes a finished launch off
// the count of whichever form was looked up last, and aborts if that is 0. Equal programs share
// their forms, even across contexts.
#pragma once

#include <functional>

#include "backends/opencl/driver/api.h"

namespace ocellus::opencl {

/// The work-items of a launch.
struct LaunchGrid {
  size_t items = 1;
  size_t group_size = 1;
  size_t first_item = 0;

  bool operator==(const LaunchGrid&) const = default;
};

void enqueue_kernel(const cl::CommandQueue& queue, const cl::Kernel& kernel, const LaunchGrid& grid,
                    cl::Event* event);

/// One for each session. Kernels count as the same if their names are, since the driver takes
/// programs that differ in their text to be equal if the preprocessor makes them so.
class LaunchOrder {
 public:
  LaunchOrder() = default;
  LaunchOrder(const LaunchOrder&) = delete;
  LaunchOrder& operator=(const LaunchOrder&) = delete;
  ~LaunchOrder();

  /// First waits for the launches of that kernel on other queues, if they have another grid.
  void enqueue(const cl::CommandQueue& queue, const cl::Kernel& kernel, const LaunchGrid& grid,
               cl::Event* event) const;
  /// Calls `action` while no kernel of the process is enqueued or running.
  static void between_launches(const std::function<void()>& action);
};

}  // namespace ocellus::opencl
