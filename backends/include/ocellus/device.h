#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ocellus {

enum class DeviceKind : std::uint8_t { Gpu, Cpu, Other, Reference };

struct DeviceInfo {
  std::string name;
  DeviceKind kind = DeviceKind::Other;
  std::string platform;
  std::string driver;
  std::int64_t compute_units = 0;
  std::int64_t memory_bytes = 0;
};

/// The OpenCL devices of every platform. A position in this list selects that device.
std::vector<DeviceInfo> list_devices();

/// The family of kernel schedules. Either runs on any device; the wrong one is slow.
enum class Schedule : std::uint8_t { Automatic, Cpu, Gpu };

/// Reported while kernels are compiled from source.
struct CompileProgress {
  std::size_t ready = 0;
  std::size_t total = 0;
};

struct SessionOptions {
  /// "gpu", "cpu", an index into list_devices(), or "reference" for plain C++ without OpenCL.
  /// Empty: the best GPU of any platform, else an OpenCL CPU.
  std::string device;
  /// Where compiled programs are kept. Unset: $XDG_CACHE_HOME/ocellus, else ~/.cache/ocellus.
  /// An empty path turns the cache off.
  std::optional<std::filesystem::path> cache_dir;
  Schedule schedule = Schedule::Automatic;
  /// How many plans, one for each set of input shapes, a session keeps.
  std::size_t max_plans = 16;
  std::function<void(const CompileProgress&)> on_progress;
};

/// Totals since a session was created.
struct SessionCounters {
  std::int64_t programs_compiled = 0;  ///< From source.
  std::int64_t programs_loaded = 0;    ///< From the cache.
  std::int64_t device_allocations = 0;
};

}  // namespace ocellus
