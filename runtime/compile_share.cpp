#include "runtime/compile_share.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "backends/driver_life.h"
#include "graph/base/system/machine.h"

namespace ocellus {
namespace {

/// The part of a run's time that a CPU's compiled kernels are taken to save. On PoCL a
/// convolutional network saves a sixth to a half.
constexpr double kSavedByDevice = 0.25;
/// Compilers start with this much in hand, so that many runs go by before they are paused again.
constexpr double kSliceSeconds = 0.5;
/// A core counts as free if it is busy for no more than this part of the time.
constexpr double kIdleCore = 0.25;
/// A process that keeps fewer cores busy is waiting for something else, such as a camera.
constexpr double kIdleProcess = 0.5;
/// Of the moving average of the busy cores. It is longer than the gaps between a stream's frames.
constexpr double kLoadMemorySeconds = 0.3;

/// Sessions compete for the same cores, so these count for the whole process.
struct ProcessLoad {
  std::atomic<std::int64_t> run_threads = 0;
  std::atomic<std::int64_t> compilers = 0;
  std::atomic<int> forks = 0;
};

ProcessLoad& process_load() {
  static constinit ProcessLoad load;
  // The threads that were counted stayed in the parent.
  if (load.forks.exchange(fork_count()) != fork_count()) load.run_threads = load.compilers = 0;
  return load;
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

std::int64_t free_cores(const CoreLoad& load) {
  const double busy = load.busy_cores < kIdleProcess ? 0 : load.busy_cores;
  const auto idle = static_cast<std::int64_t>(static_cast<double>(load.cores) - busy + kIdleCore);
  return std::max<std::int64_t>(idle - load.other_compilers, 0);
}

std::int64_t allowed_compilers(const CoreLoad& load) {
  const std::int64_t free = free_cores(load);
  if (!load.device_is_cpu)
    return std::max<std::int64_t>({free, load.cores - 1 - load.other_compilers, 1});
  const double earned =
      std::min(kSavedByDevice * load.host_seconds, load.host_seconds - kQuietSeconds);
  if (earned - load.taken_seconds <= (load.is_taking ? 0 : kSliceSeconds)) return free;
  return std::max<std::int64_t>({free, load.cores / 2, 1});
}

std::int64_t host_threads(std::int64_t cores, std::int64_t compilers) {
  // Fewer compilers may be running than are allowed to.
  return std::max(cores - compilers, (cores + 1) / 2);
}

HostRun::HostRun()
    : wanted_threads_(CallLimits::threads(usable_cores())),
      threads_(std::min(wanted_threads_, host_threads(usable_cores(), process_load().compilers))),
      limits_(threads_, {}) {
  process_load().run_threads += wanted_threads_;
}

HostRun::~HostRun() { process_load().run_threads -= wanted_threads_; }

double HostRun::core_seconds() const {
  return seconds_since(start_) * static_cast<double>(threads_);
}

LoadMeter::LoadMeter(CoreLoad& load) : load_(load) { load_.cores = usable_cores(); }

LoadMeter::~LoadMeter() { set_compilers(0); }

void LoadMeter::measure() {
  const double seconds = seconds_since(measured_);
  if (seconds <= 0) return;
  const double spent = processor_seconds();
  const double used = spent - std::exchange(processor_seconds_, spent);
  measured_ = std::chrono::steady_clock::now();
  load_.taken_seconds +=
      seconds * static_cast<double>(std::max<std::int64_t>(compilers_ - free_cores(load_), 0));
  // A run counts with the threads that it would like, or a compiler would keep a core once it had
  // one. The processor time adds what the application itself does.
  const double busy = std::max(static_cast<double>(process_load().run_threads),
                               used / seconds - (works_alone_ ? 1 : 0));
  const double kept =
      std::exchange(has_measured_, true) ? std::exp(-seconds / kLoadMemorySeconds) : 0;
  load_.busy_cores = std::lerp(busy, load_.busy_cores, kept);
  load_.other_compilers = process_load().compilers - compilers_;
}

void LoadMeter::set_compilers(std::int64_t count) {
  process_load().compilers += count - compilers_;
  compilers_ = count;
}

std::int64_t LoadMeter::decide(double host_seconds) {
  measure();
  works_alone_ = false;
  load_.host_seconds = host_seconds;
  set_compilers(allowed_compilers(load_));
  load_.is_taking = compilers_ > free_cores(load_);
  return compilers_;
}

void LoadMeter::work_alone() {
  measure();
  works_alone_ = true;
  set_compilers(1);
}

}  // namespace ocellus
