#pragma once

#include "backends/opencl/execute/launcher.h"
#include "graph/model/digest.h"

namespace ocellus::opencl {

/// Several schedules of one primitive, run by themselves on the same seeded random tensors.
class Trial {
 public:
  Trial(Context& context, Constants& constants, const GraphDigest& digest, const Work& work,
        const std::vector<KernelSchedule>& schedules);

  /// For each kernel, by the device's clock. Infinite for one that the device cannot launch.
  std::vector<double> seconds();
  /// Whether a kernel's output is that of another, but for rounding.
  bool agree(size_t kernel, size_t other);

 private:
  /// One run of each, in milliseconds.
  std::vector<double> time_each();
  Tensor output_of(size_t kernel);

  TensorSlot output_;
  cl::CommandQueue queue_;
  cl::Buffer output_buffer_;
  cl::Buffer initial_output_;
  size_t count_;
  std::unique_ptr<Launcher> launcher_;
  bool takes_halves_;
  bool has_work_queue_ = false;
};

}  // namespace ocellus::opencl
