#include "graph/base/crew.h"

#include <system_error>
#include <utility>

namespace ocellus {

Crew::Crew(size_t threads) {
  try {
    while (helpers_.size() + 1 < threads) {
      helpers_.emplace_back([this] {
        for (std::unique_lock lock(mutex_); !is_leaving_; work(lock))
          wanted_.wait(lock, [&] { return is_leaving_ || started_ < count_; });
      });
    }
  } catch (const std::system_error&) {
    // The process may have no more threads, and those that there are can do all the work.
  }
}

Crew::~Crew() {
  const std::lock_guard lock(mutex_);
  is_leaving_ = true;
  wanted_.notify_all();
}

void Crew::work(std::unique_lock<std::mutex>& lock) {
  while (started_ < count_) {
    const size_t number = started_++;
    std::exception_ptr failure;
    lock.unlock();
    try {
      (*action_)(number);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) failure_ = failure;
    if (++ended_ == count_) finished_.notify_one();
  }
}

void Crew::run(size_t count, const std::function<void(size_t)>& action) {
  std::unique_lock lock(mutex_);
  action_ = &action;
  count_ = count;
  started_ = ended_ = 0;
  wanted_.notify_all();
  work(lock);
  finished_.wait(lock, [&] { return ended_ == count_; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace ocellus
