#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "backends/opencl/driver/device.h"
#include "graph/base/system/threads.h"

namespace ocellus::opencl {

/// Binds each thread of a driver for the CPU to a core of its own, while the process has the cores
/// to itself.
///
/// The threads wake while the caller still holds a core. Linux then puts two of them on one of the
/// others, and leaves them there for the whole of a short run. But busy processes that share the
/// cores do better on some cores each, which Linux arranges only for threads that are free.
///
/// A process's sessions share the threads. Each has such an object, and they all decide alike.
class PinnedThreads {
 public:
  /// Finds the threads and pins them, if the driver has exactly one for each core that the process
  /// may use. Does nothing once it has succeeded.
  void start(const Device& device, const cl::Context& context);
  /// For each run. A few times a second it frees the threads or pins them again.
  void review();

 private:
  struct Sample {
    std::chrono::steady_clock::time_point time;
    double foreign_seconds;  ///< That other processes have had on the cores, from some origin.
  };

  void set_pinned(bool pins) const;

  std::vector<int> cores_;
  std::vector<os::ThreadId> threads_;  ///< In the order of their cores.
  std::optional<Sample> last_;
};

}  // namespace ocellus::opencl
