// The compiler processes that all sessions share. A process's first build costs most of a second,
// so one that has no job is kept for a few seconds.
#pragma once

#include "backends/opencl/driver/process/start.h"
#include "graph/base/hash.h"

namespace ocellus::opencl {

/// A device is named by its DeviceAddress::identity. Null if no process is idle on it.
std::unique_ptr<CompilerProcess> take_idle_process(const std::string& device);
void keep_idle_process(const std::string& device, std::unique_ptr<CompilerProcess> process);
void end_idle_processes();

/// Whether a process has been started for this device in vain, so that others would be too.
bool is_unserved(const std::string& device);
void mark_unserved(const std::string& device);

/// The probes that have passed in a compiler process, for sessions without a cache. Each of those
/// would otherwise start several processes.
bool has_passed(const std::string& device, Hash probe);
void mark_passed(const std::string& device, Hash probe);

/// The right to keep one process busy.
class Seat {
 public:
  /// Null if `limit` seats are taken. A caller that waits does not count those of the background.
  static std::unique_ptr<Seat> take(bool is_background, std::int64_t limit);
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat();

 private:
  explicit Seat(bool is_background) : is_background_(is_background) {}

  bool is_background_;
};

}  // namespace ocellus::opencl
