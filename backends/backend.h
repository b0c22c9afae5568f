// What the runtime asks of a device. A backend and its executables are used by one thread at a
// time; a Run may be waited for by any.
#pragma once

#include <ocellus/plan.h>
#include <ocellus/self_test.h>

#include <chrono>
#include <variant>

#include "graph/lower/lower.h"

namespace ocellus {

/// What a DeviceTensor holds. Each backend has its own kind.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  static DeviceTensor tensor(DataType type, const Shape& shape,
                             std::shared_ptr<DeviceMemory> memory) {
    return {type, shape, std::move(memory)};
  }
  static DeviceMemory& of(const DeviceTensor& tensor) { return *tensor.memory_; }
};

using Feed = std::variant<TensorView, DeviceTensor>;
/// Where an output goes: into a new Tensor, or into memory that is large enough for it.
using Sink = std::variant<std::monostate, std::span<std::byte>, DeviceTensor>;
/// Nothing for an output that stays on the device.
using Results = std::vector<std::optional<Tensor>>;

/// A run that has been started. Destroying it waits for the device.
class Run {
 public:
  virtual ~Run() = default;
  virtual Results wait() = 0;
};

struct FinishedRun : Run {
  Results results;
  Results wait() override { return results; }
};

/// Milliseconds of one run. Those of the kernels are by the device's clock, from the first's start.
struct RunTimes {
  double upload = 0;
  double compute = 0;
  double download = 0;
  std::vector<double> starts;
  std::vector<double> durations;
};

class Executable {
 public:
  virtual ~Executable() = default;

  /// There is a feed for each input of the plan, and a sink for each output. With `overlaps`,
  /// further runs may follow before this one is waited for.
  virtual std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                                     bool overlaps) = 0;
  /// Runs on the last run's inputs, and leaves the outputs on the device.
  virtual void run_resident() = 0;
  virtual RunTimes time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) = 0;
  /// The same for the executables of one plan at different sizes.
  virtual const void* compiled_plan() const { return this; }
};

/// One segment of a model, ready to run. Most models have only one.
struct CompiledSegment {
  Boundary boundary;
  PlanInfo info;
  std::unique_ptr<Executable> executable;  ///< Null if it only asks for an input's values.
};

/// One graph on one device.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const = 0;
  virtual SessionCounters counters() const = 0;
  /// The result must not outlive the backend.
  virtual CompiledSegment compile(const SegmentKey& key) = 0;
  virtual DeviceTensor allocate_tensor(DataType type, const Shape& shape) = 0;
  /// Host memory that the device reads without a further copy.
  virtual std::shared_ptr<std::byte> allocate_pinned(size_t bytes) = 0;
  virtual Ceilings measure_ceilings() = 0;
  /// Searches for faster schedules, which later calls of compile() then use.
  virtual TuneProgress tune(const std::vector<SegmentKey>& segments,
                            const TuneOptions& options) = 0;
  /// Stores those schedules for later sessions, or goes back to the earlier ones.
  virtual void settle_tuning(bool /*keeps*/) {}
};

// The graph must outlive the backend.
std::unique_ptr<Backend> make_reference_backend(const Graph& graph);
std::unique_ptr<Backend> make_opencl_backend(const Graph& graph, const SessionOptions& options);

/// What the reference backend's compile() gives.
CompiledSegment compile_for_reference(const Graph& graph, const SegmentKey& key);
/// All of a self-test but the speeds of layers.
SelfTest check_opencl_device(SessionOptions options);

template <class Action>
double milliseconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return time.count();
}

}  // namespace ocellus
