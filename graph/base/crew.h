#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ocellus {

/// Threads that wait for work, where in_parallel would spend most of the time starting its own.
class Crew {
 public:
  /// The caller of run() is one of the `threads`.
  explicit Crew(size_t threads);
  ~Crew();

  /// Calls `action` with each number below `count`, and rethrows a failure. One call at a time.
  void run(size_t count, const std::function<void(size_t)>& action);

 private:
  void work(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::condition_variable finished_;
  const std::function<void(size_t)>* action_ = nullptr;
  size_t count_ = 0;
  size_t started_ = 0;
  size_t ended_ = 0;
  std::exception_ptr failure_;
  bool is_leaving_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace ocellus
