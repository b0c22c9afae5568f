#include "graph/base/thread_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "graph/base/call_limits.h"
#include "graph/base/system/machine.h"
#include "graph/base/system/threads.h"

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
  const int callers_core = os::current_core();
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
    os::detach_from_starter();
    std::unique_lock lock(mutex_);
    while (loop_opened_.wait_for(lock, kLongestIdleTime, [&] { return !open_loops_.empty(); })) {
      const std::shared_ptr<ParallelLoop> loop = open_loops_.front();
      if (--loop->wanted_workers == 0) open_loops_.erase(open_loops_.begin());
      ++loop->busy_workers;
      ++busy_workers_;
      lock.unlock();
      os::leave_core(loop->callers_core);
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
[[maybe_unused]] const bool kForgetsPoolInChild =
    os::on_fork(nullptr, nullptr, [] { process_pool = nullptr; });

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
