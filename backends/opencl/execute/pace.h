// Spreads a kernel's work-groups over launches that each keep to SessionOptions::max_launch_ms.
#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

/// Of one kernel at one size. The first time, it waits for each launch, and makes the next one
/// larger if there is time to spare. After that it only enqueues.
class Pace {
 public:
  /// Gives the count of launches.
  int64_t enqueue(const Context& context, const cl::CommandQueue& queue, const cl::Kernel& kernel,
                  size_t groups, size_t group_size);

 private:
  size_t groups_in_launch_ = 0;  ///< 0 until it has been timed.
};

}  // namespace ocellus::opencl
