#pragma once

#include <ocellus/tensor.h>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ocellus {

enum class DeviceKind : std::uint8_t { Gpu, Cpu, Other, Reference, Host };

/// What has answered a run.
enum class Tier : std::uint8_t {
  Host,    ///< The host backend, which has nothing to compile.
  Device,  ///< An OpenCL device, or the reference backend.
};

struct DeviceInfo {
  std::string name;
  DeviceKind kind = DeviceKind::Other;
  std::string platform;
  std::string driver;
  std::int64_t compute_units = 0;
  std::int64_t memory_bytes = 0;
  std::string vendor;
};

/// The OpenCL devices of every platform. A position in this list selects that device.
/// Throws, with the cause, if a driver is installed but no device can be used.
std::vector<DeviceInfo> list_devices();

/// What the kernels of quantised layers may use.
enum class Instructions : std::uint8_t {
  Best,      ///< VNNI, Arm's sdot, or a GPU's dot product of bytes, if a probe finds it to work.
  Avx2,      ///< On x86, as if it had no more: vectors of 8, and products of 16-bit integers.
  Portable,  ///< No instruction for integer products.
};

/// The style of kernel schedules. Each is plain OpenCL C 1.2 and runs on any device, slowly if it
/// is the wrong one. Automatic alone may add a vendor's instructions.
enum class Schedule : std::uint8_t {
  Automatic,
  Cpu,
  Gpu,
  Mobile,  ///< For GPUs such as Mali and Adreno: small work-groups, and no local memory.
};

enum class Precision : std::uint8_t {
  Fp32,
  Fp16,  ///< Weights and activations are stored as halves. Sums are still taken in f32.
  /// Convolutions and matrix products may also multiply in half, and add four products at a time to
  /// a sum in f32. On a device where that gains nothing, it is Fp16.
  Fp16Fast,
};

/// When each family of kernels is compared with the reference backend, before its first use.
enum class SelfCheck : std::uint8_t {
  Automatic,  ///< Unless Ocellus's own tests have run on this device and driver.
  Always,
  Never,
};

class DeviceMemory;
class DeviceQueue;

/// Elements that lie on a device. <ocellus/opencl.h> makes one from a cl_mem. Copies share them.
class DeviceTensor {
 public:
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }

 private:
  friend class DeviceMemory;
  DeviceTensor(DataType type, Shape shape, std::shared_ptr<DeviceMemory> memory)
      : type_(type), shape_(std::move(shape)), memory_(std::move(memory)) {}

  DataType type_;
  Shape shape_;
  std::shared_ptr<DeviceMemory> memory_;
};

/// Reported while kernels are compiled from source.
struct CompileProgress {
  std::size_t ready = 0;
  std::size_t total = 0;
};

struct SessionOptions {
  /// "gpu", "cpu", an index into list_devices(), "host" for the processor without OpenCL, or
  /// "reference" for the slow, plain C++ that the others are checked against.
  /// Empty: the best GPU of any platform, else an OpenCL CPU, else the host.
  std::string device;
  Precision precision = Precision::Fp32;
  /// Where compiled programs are kept. Unset: $XDG_CACHE_HOME/ocellus, else ~/.cache/ocellus, and
  /// on Windows %LOCALAPPDATA%/ocellus.
  /// An empty path turns the cache off.
  std::optional<std::filesystem::path> cache_dir;
  /// Past this size, the entries that were used longest ago are deleted.
  std::int64_t cache_limit_bytes = std::int64_t{1} << 30;
  Schedule schedule = Schedule::Automatic;
  /// How many compiled plans a session keeps for each region of the model. One serves many sizes of
  /// an open dimension.
  std::size_t max_plans = 16;
  /// Called while a call waits for the compiler, and not while that works in the background.
  std::function<void(const CompileProgress&)> on_progress;
  /// The application's own queue, from <ocellus/opencl.h>. If set, it decides the device.
  std::shared_ptr<const DeviceQueue> queue;
  /// For random operators that have no seed of their own. Unset: another in each session.
  std::optional<std::uint64_t> seed;
  /// Whether one launch may run many layers, as a persistent kernel, on a device that is known to
  /// allow it. Its work-groups then wait for each other, which OpenCL does not promise that they
  /// can.
  bool chains = true;
  /// To test a driver: a family of kernels, such as "blocked", to take wherever it can run.
  std::string kernel_family;
  Instructions instructions = Instructions::Best;
  SelfCheck self_check = SelfCheck::Automatic;
  /// For a GPU that also draws a desktop. If not 0, a kernel that would take longer is split into
  /// several launches, and the session's queue has a low priority where the driver offers that.
  double max_launch_ms = 0;
  /// For timing a model or filling a cache, on made-up inputs whose results nobody reads. An index
  /// out of range or an overflow is then no Error. The kernels are the same.
  bool inputs_are_stand_ins = false;
  /// If true, a run waits until its kernels are compiled, so that all runs round alike. If false,
  /// the host answers meanwhile. Unset: false, unless OCELLUS_WAIT_FOR_DEVICE is 1, or `schedule`,
  /// `kernel_family`, `instructions` or `inputs_are_stand_ins` is set. With a `queue`, runs always
  /// wait.
  std::optional<bool> wait_for_device;
};

/// What a device reaches in kernels that do nothing else.
struct Ceilings {
  double gflops = 0;
  double gigabytes_per_second = 0;  ///< Read and written together, in a large copy.
};

struct TuneProgress {
  double seconds = 0;
  std::size_t tried = 0;     ///< Schedules.
  std::size_t improved = 0;  ///< Distinct kernels.
};

struct TuneOptions {
  double seconds = 60;
  std::function<void(const TuneProgress&)> on_progress;
};

/// Totals since a session was created.
struct SessionCounters {
  /// From source. It is at least 1 once the host has answered in the device's place, so 0 means
  /// that the cache has served.
  std::int64_t programs_compiled = 0;
  std::int64_t programs_loaded = 0;  ///< From the cache.
  std::int64_t device_allocations = 0;
  // Of runs alone.
  std::int64_t uploads = 0;
  std::int64_t downloads = 0;
  std::int64_t launches = 0;
  std::int64_t waits = 0;
  // The calls of run() and submit() that each Tier has answered.
  std::int64_t host_runs = 0;
  std::int64_t device_runs = 0;
};

}  // namespace ocellus
