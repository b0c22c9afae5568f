// What the runtime asks of a device. A backend and its executables are used by one thread at a
// time; a Run may be waited for by any.
#pragma once

#include <ocellus/plan.h>
#include <ocellus/self_test.h>

#include <chrono>
#include <variant>

#include "backends/plan_info.h"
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
  /// Likewise, for memory within that of `whole`.
  static DeviceTensor part_of(const DeviceTensor& whole, DataType type, const Shape& shape,
                              std::shared_ptr<DeviceMemory> memory) {
    memory->whole_ = whole.memory_;
    return {type, shape, std::move(memory)};
  }
  static DeviceMemory& of(const DeviceTensor& tensor) { return *tensor.memory_; }
  /// Whether there is a copy or a part of it.
  static bool is_shared(const DeviceTensor& tensor) { return tensor.memory_.use_count() > 1; }

 private:
  std::shared_ptr<DeviceMemory> whole_;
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
};

/// A region's plan, for all the sizes that pass its guards. It must not outlive its backend.
class CompiledRegion {
 public:
  virtual ~CompiledRegion() = default;

  Interface interface;
  SizedInfo info;

  virtual const MemoryPlan& memory() const = 0;
  /// Readies one that was stored, and compiles nothing. False if it is out of date, or a part of it
  /// is lost.
  virtual bool load() { return true; }
  virtual std::unique_ptr<Executable> bind(const std::shared_ptr<const Layout>& layout) = 0;
};

/// One graph on one device. It knows nothing of the order of the regions, or of when to compile
/// one.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const = 0;
  virtual SessionCounters counters() const = 0;

  /// If not, it gets a program for each size.
  virtual bool takes_run_time_sizes() const = 0;
  /// As in DeviceTraits.
  virtual bool takes_serial_forms() const { return false; }
  virtual int64_t max_buffer_bytes() const = 0;
  /// Runs the passes that suit the device.
  virtual Plan plan(Program program) const = 0;
  /// Null if the device would get it wrong. A backend with a cache stores the result under `name`.
  virtual std::shared_ptr<CompiledRegion> compile(const Plan& plan, Interface interface,
                                                  std::optional<Hash> name) = 0;
  /// Null if there is none.
  virtual std::shared_ptr<CompiledRegion> find_stored(Hash /*name*/) { return nullptr; }

  virtual DeviceTensor allocate_tensor(DataType type, const Shape& shape) = 0;
  /// Of a dense tensor, from `offset` bytes on.
  virtual DeviceTensor view(const DeviceTensor& whole, int64_t offset, DataType type,
                            const Shape& shape) = 0;
  // These take their turn among the runs. Both sides have as many bytes.
  virtual void upload(const TensorView& from, const DeviceTensor& to) = 0;
  virtual Tensor download(const DeviceTensor& tensor) = 0;
  /// `to` is dense.
  virtual void copy(const DeviceTensor& from, const DeviceTensor& to) = 0;
  /// Waits for the runs that are under way. Another thread may be using the backend meanwhile.
  virtual void finish() {}
  /// Host memory that the device reads without a further copy.
  virtual std::shared_ptr<std::byte> allocate_pinned(size_t bytes) = 0;

  virtual Ceilings measure_ceilings() = 0;
  /// Searches for faster schedules, which later calls of compile() then use.
  virtual TuneProgress tune(const std::vector<Plan>& plans, const TuneOptions& options) = 0;
  /// Stores those schedules for later sessions, or goes back to the earlier ones.
  virtual void settle_tuning(bool /*keeps*/) {}
};

// The graph must outlive the backend.
std::unique_ptr<Backend> make_reference_backend(const Graph& graph);
std::unique_ptr<Backend> make_host_backend(const Graph& graph, Instructions instructions = {});
std::unique_ptr<Backend> make_opencl_backend(const Graph& graph, const SessionOptions& options);
/// Null unless the cache has served such a model on that device. It then needs no probe. If the
/// cache has served it on none, the driver is not started.
std::unique_ptr<Backend> make_warm_opencl_backend(const Graph& graph,
                                                  const SessionOptions& options);

/// The device that make_opencl_backend would open. It starts the driver, and probes nothing.
DeviceInfo choose_opencl_device(const SessionOptions& options);
// These start no driver.
void check_opencl_options(const SessionOptions& options);
/// Whether the options' cache has served any model.
bool has_warm_models(const SessionOptions& options);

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
