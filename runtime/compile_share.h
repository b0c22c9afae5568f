// How the processor is shared between the runs that the host answers, and the compilers that will
// end them. docs/first-result.md derives the rule.
#pragma once

#include <chrono>
#include <cstdint>

#include "graph/base/call_limits.h"
#include "graph/base/system/machine.h"

namespace ocellus {

/// A network takes about 10 s to compile, and the device then saves less than half of each run. So
/// a shorter job than this could not earn that back.
constexpr double kQuietSeconds = 20;

/// What one session knows when it decides. Times are in seconds of one core.
struct CoreLoad {
  std::int64_t cores = 1;
  double busy_cores = 0;             ///< That the process has lately had work for.
  std::int64_t other_compilers = 0;  ///< Of the process's other sessions.
  bool device_is_cpu = true;
  double host_seconds = 0;   ///< Of the session's runs on the host, so far.
  double taken_seconds = 0;  ///< That its compilers have had, beyond the free cores.
  bool is_taking = false;    ///< Whether they have more than the free cores at present.
};

/// The cores that compilers can have at no cost to the runs.
std::int64_t free_cores(const CoreLoad& load);
/// How many of the session's compilers may run.
std::int64_t allowed_compilers(const CoreLoad& load);
/// The threads of a run on the host. They wait for each other at every layer, so one that shared
/// its core with a compiler would hold up all.
std::int64_t host_threads(std::int64_t cores, std::int64_t compilers);

/// While it lives, this thread runs a model on the host, and every session's compilers know of it.
class HostRun {
 public:
  HostRun();
  HostRun(const HostRun&) = delete;
  HostRun& operator=(const HostRun&) = delete;
  ~HostRun();

  double core_seconds() const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::int64_t wanted_threads_;
  std::int64_t threads_;
  CallLimits limits_;
};

/// Keeps one session's CoreLoad up to date, and tells the process's runs of its compilers.
class LoadMeter {
 public:
  /// `load` must outlive it.
  explicit LoadMeter(CoreLoad& load);
  LoadMeter(const LoadMeter&) = delete;
  LoadMeter& operator=(const LoadMeter&) = delete;
  ~LoadMeter();

  /// Gives allowed_compilers(), and takes it that so many run until the next call.
  std::int64_t decide(double host_seconds);
  /// Until the next call the calling thread itself works, and no compiler does.
  void work_alone();

 private:
  void measure();
  void set_compilers(std::int64_t count);

  CoreLoad& load_;
  std::chrono::steady_clock::time_point measured_ = std::chrono::steady_clock::now();
  double processor_seconds_ = processor_seconds();
  std::int64_t compilers_ = 0;
  bool works_alone_ = false;
  bool has_measured_ = false;
};

}  // namespace ocellus
