#include "backends/opencl/driver/process/pool.h"

#include <algorithm>
#include <cstdlib>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "graph/base/system/threads.h"

namespace ocellus::opencl {
namespace {

using PoolClock = std::chrono::steady_clock;

constexpr std::chrono::seconds kLongestIdle{3};
/// A driver's compiler grows with each program.
constexpr std::int64_t kMostJobsInProcess = 256;

struct IdleProcess {
  std::string device;
  std::unique_ptr<CompilerProcess> process;
  PoolClock::time_point since;
};

struct ProcessPool {
  std::mutex mutex;
  std::list<IdleProcess> idle;  ///< The oldest first.
  bool has_sweeper = false;
  std::set<std::string> unserved;
  std::set<std::pair<std::string, Hash>> passed;
  std::int64_t seats = 0;
  std::int64_t background_seats = 0;  ///< Among those.
};

ProcessPool& process_pool() {
  // Never destroyed, since other threads may use it during exit.
  static ProcessPool& pool = *[] {
    // So that they are reaped, and their time counts as this process's. In a forked process, or
    // one whose other threads have been ended, the mutex may be held for good.
    static const std::int64_t owner = os::process_id();
    std::atexit([] {
      if (os::process_id() == owner && !os::has_exit_ended_threads()) end_idle_processes();
    });
    return new ProcessPool;
  }();
  return pool;
}

void end_processes_idle_since(PoolClock::time_point time) {
  ProcessPool& pool = process_pool();
  std::list<IdleProcess> ending;
  const std::lock_guard lock(pool.mutex);
  while (!pool.idle.empty() && pool.idle.front().since <= time) {
    pool.idle.front().process->dismiss();
    ending.splice(ending.end(), pool.idle, pool.idle.begin());
  }
}

void sweep_idle_processes() {
  ProcessPool& pool = process_pool();
  std::unique_lock lock(pool.mutex);
  while (!pool.idle.empty()) {
    const PoolClock::time_point oldest = pool.idle.front().since;
    lock.unlock();
    std::this_thread::sleep_until(oldest + kLongestIdle);
    end_processes_idle_since(oldest);
    lock.lock();
  }
  pool.has_sweeper = false;
}

}  // namespace

std::unique_ptr<CompilerProcess> take_idle_process(const std::string& device) {
  ProcessPool& pool = process_pool();
  while (true) {
    std::unique_lock lock(pool.mutex);
    const auto newest =
        std::ranges::find(pool.idle.rbegin(), pool.idle.rend(), device, &IdleProcess::device);
    if (newest == pool.idle.rend()) return nullptr;
    std::unique_ptr<CompilerProcess> process = std::move(newest->process);
    pool.idle.erase(std::next(newest).base());
    lock.unlock();
    process->receive();
    if (process->state() == CompilerProcess::State::Running) return process;
  }
}

void keep_idle_process(const std::string& device, std::unique_ptr<CompilerProcess> process) {
  if (process->jobs_sent() >= kMostJobsInProcess) return;
  process->set_paused(false);
  ProcessPool& pool = process_pool();
  const std::lock_guard lock(pool.mutex);
  try {
    if (!pool.has_sweeper) std::thread(sweep_idle_processes).detach();
  } catch (const std::system_error&) {
    return;
  }
  pool.has_sweeper = true;
  pool.idle.push_back({device, std::move(process), PoolClock::now()});
}

void end_idle_processes() { end_processes_idle_since(PoolClock::time_point::max()); }

bool is_unserved(const std::string& device) {
  const std::lock_guard lock(process_pool().mutex);
  return process_pool().unserved.contains(device);
}

void mark_unserved(const std::string& device) {
  const std::lock_guard lock(process_pool().mutex);
  process_pool().unserved.insert(device);
}

bool has_passed(const std::string& device, Hash probe) {
  const std::lock_guard lock(process_pool().mutex);
  return process_pool().passed.contains({device, probe});
}

void mark_passed(const std::string& device, Hash probe) {
  ProcessPool& pool = process_pool();
  const std::lock_guard lock(pool.mutex);
  if (!pool.unserved.contains(device)) pool.passed.emplace(device, probe);
}

std::unique_ptr<Seat> Seat::take(bool is_background, std::int64_t limit) {
  ProcessPool& pool = process_pool();
  const std::lock_guard lock(pool.mutex);
  if (pool.seats - (is_background ? 0 : pool.background_seats) >= limit) return nullptr;
  std::unique_ptr<Seat> seat(new Seat(is_background));
  ++pool.seats;
  pool.background_seats += is_background ? 1 : 0;
  return seat;
}

Seat::~Seat() {
  ProcessPool& pool = process_pool();
  const std::lock_guard lock(pool.mutex);
  --pool.seats;
  pool.background_seats -= is_background_ ? 1 : 0;
}

}  // namespace ocellus::opencl
