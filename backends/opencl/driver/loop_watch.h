// Notices when a driver has ended a kernel's loops early: CompilerQuirks::ends_long_loops. The
// kernels' part is in loop_watch.cl.
#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

class LoopWatch {
 public:
  explicit LoopWatch(Context& context);

  /// Sets the last argument of an entry point.
  void attach(cl::Kernel& kernel) const;
  void clear(const cl::CommandQueue& queue) const;
  /// Waits for the queue, and throws if a loop has been cut short since clear().
  void check_run(const cl::CommandQueue& queue) const;

 private:
  std::string device_name_;
  cl::Buffer words_;
};

}  // namespace ocellus::opencl
