// What the runtime asks of a device. A backend and its executables are used by one thread at a
// time.
#pragma once

#include <ocellus/device.h>

#include "graph/planner/plan.h"

namespace ocellus {

class Executable;

/// An output of another executable of the same backend, as its last run left it on the device.
struct HeldOutput {
  const Executable* owner = nullptr;
  size_t position = 0;
};

class Executable {
 public:
  virtual ~Executable() = default;

  /// The plan's inputs are `inputs`, then `held`. Gives the first `wanted` outputs.
  virtual std::vector<Tensor> run(const std::vector<TensorView>& inputs,
                                  const std::vector<HeldOutput>& held, size_t wanted) = 0;
  /// Runs on the last run's inputs, and leaves the outputs on the device.
  virtual void run_resident() = 0;
  /// Likewise, and gives each kernel's time in milliseconds.
  virtual std::vector<double> time_kernels() = 0;
  /// How each kernel is scheduled, in words.
  virtual std::vector<std::string> schedules() const = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const = 0;
  virtual SessionCounters counters() const = 0;
  virtual Plan plan(Program program) const = 0;
  /// The result must not outlive the backend.
  virtual std::unique_ptr<Executable> compile(const Plan& plan) = 0;
};

std::unique_ptr<Backend> make_reference_backend();
std::unique_ptr<Backend> make_opencl_backend(const SessionOptions& options);

}  // namespace ocellus
