#include "graph/base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "graph/base/call_limits.h"
#include "graph/base/cores.h"

namespace ocellus {
namespace {

/// Longer than the gap between two frames of a stream. A process that has only loaded a model is
/// left with no workers.
constexpr std::chrono::seconds kLongestIdleTime{5};

/// One call of parallel_for, or of invite_workers.
struct ParallelLoop {
  ParallelLoop(std::function<void(size_t)> own_action, size_t own_count)
      : action(std::move(own_action)), count(own_count) {}

  const std::function<void(size_t)> action;
  const size_t count;
  const int callers_core = sched_getcpu();
  std::atomic<size_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;  ///< Written by the thread that sets `has_failed`.
  // Under the pool's mutex.
  std::int64_t wanted_workers = 0;
  std::int64_t busy_workers = 0;

  void take_turns() noexcept {
    try {
      for (size_t i = next++; i < count && !has_failed; i = next++) action(i);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  }
};

/// A worker serves every caller, so it keeps neither the affinity nor the signal mask of the one
/// that started it. It takes no signal but those of its own faults.
void detach_from_starter() {
  cpu_set_t cores;
  if (sched_getaffinity(getpid(), sizeof cores, &cores) == 0)
    sched_setaffinity(0, sizeof cores, &cores);
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&signals, fault);
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
}

/// Linux may wake a worker on its caller's core, above all in a virtual machine, and then keeps
/// doing so while other cores idle. Once moved, a worker is woken where it last ran.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

class ThreadPool {
 public:
  void open(const std::shared_ptr<ParallelLoop>& loop, std::int64_t workers) {
    std::unique_lock lock(mutex_);
    loop->wanted_workers = std::min(workers, most_workers_);
    if (loop->wanted_workers > 0) open_loops_.push_back(loop);
    start_workers();
    lock.unlock();
    loop_opened_.notify_all();
  }

  void close(const std::shared_ptr<ParallelLoop>& loop, bool waits) {
    std::unique_lock lock(mutex_);
    std::erase(open_loops_, loop);
    loop_left_.wait(lock, [&] { return !waits || loop->busy_workers == 0; });
  }

 private:
  void start_workers() noexcept {
    std::int64_t wanted = busy_workers_;
    for (const auto& loop : open_loops_) wanted += loop->wanted_workers;
    try {
      for (; workers_ < std::min(wanted, most_workers_); ++workers_)
        std::thread(&ThreadPool::work, this).detach();
    } catch (const std::exception&) {
      // The process may have no more threads, and those that there are can do all the work.
    }
  }

  void work() {
    detach_from_starter();
    std::unique_lock lock(mutex_);
    while (loop_opened_.wait_for(lock, kLongestIdleTime, [&] { return !open_loops_.empty(); })) {
      const std::shared_ptr<ParallelLoop> loop = open_loops_.front();
      if (--loop->wanted_workers == 0) open_loops_.erase(open_loops_.begin());
      ++loop->busy_workers;
      ++busy_workers_;
      lock.unlock();
      leave_core(loop->callers_core);
      loop->take_turns();
      lock.lock();
      std::erase(open_loops_, loop);
      --busy_workers_;
      if (--loop->busy_workers == 0) loop_left_.notify_all();
    }
    --workers_;
  }

  const std::int64_t most_workers_ = usable_cores() - 1;
  std::mutex mutex_;
  std::condition_variable loop_opened_;
  std::condition_variable loop_left_;
  /// Those that want more workers, the oldest first.
  std::vector<std::shared_ptr<ParallelLoop>> open_loops_;
  std::int64_t workers_ = 0;
  std::int64_t busy_workers_ = 0;
};

/// It is never destroyed, since a static's destructor or a daemon thread may use it during `exit`.
std::atomic<ThreadPool*> process_pool = nullptr;

/// A child has none of the workers, and may find the mutex taken, so it makes a pool of its own.
[[maybe_unused]] const int kForgetsPoolInChild =
    pthread_atfork(nullptr, nullptr, [] { process_pool = nullptr; });

ThreadPool& thread_pool() {
  ThreadPool* pool = process_pool;
  if (pool != nullptr) return *pool;
  auto fresh = std::make_unique<ThreadPool>();
  return process_pool.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
}

}  // namespace

void parallel_for(size_t count, std::int64_t threads, const std::function<void(size_t)>& action) {
  threads = CallLimits::threads(std::min(threads, static_cast<std::int64_t>(count)));
  const auto loop = std::make_shared<ParallelLoop>(std::cref(action), count);
  if (threads > 1) thread_pool().open(loop, threads - 1);
  loop->take_turns();
  if (threads > 1) thread_pool().close(loop, /*waits=*/true);
  if (loop->failure) std::rethrow_exception(std::exchange(loop->failure, nullptr));
}

void invite_workers(std::int64_t workers, std::function<void()> help,
                    const std::function<void()>& meanwhile) {
  const auto loop =
      std::make_shared<ParallelLoop>([help = std::move(help)](size_t) { help(); }, workers);
  thread_pool().open(loop, workers);
  const auto close = [&](ThreadPool* pool) { pool->close(loop, /*waits=*/false); };
  const std::unique_ptr<ThreadPool, decltype(close)> opened(&thread_pool(), close);
  meanwhile();
}

}  // namespace ocellus
