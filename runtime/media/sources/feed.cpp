#include "runtime/media/sources/feed.h"

#include <algorithm>
#include <utility>

#include "graph/base/call_limits.h"

namespace ocellus::media {

void Feed::put(Frame frame) {
  // Enough to even out a decoder, whose key frames take several times as long as the others.
  constexpr size_t kMostWaiting = 4;
  if (delivery_ == Delivery::Played) {
    if (!first_played_) first_played_ = SteadyClock::now();
    sleep(frame.time - seconds_between(*first_played_, SteadyClock::now()));
  }
  {
    std::unique_lock lock(mutex_);
    if (is_live()) frames_.clear();
    changed_.wait(lock, [&] { return is_closed_ || frames_.size() < kMostWaiting; });
    check_open();
    frames_.push_back(std::move(frame));
  }
  announce();
}

void Feed::sleep(double seconds) {
  // A file may name any time, and the clock's count would overflow.
  constexpr double kLongest = 1e8;
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(std::clamp(seconds, 0.0, kLongest)),
                    [&] { return is_closed(); });
  check_open();
}

void Feed::check_open() const {
  if (is_closed_) throw Stopped("the source is closed");
}

void Feed::finish(std::exception_ptr failure) {
  {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
    has_finished_ = true;
  }
  announce();
}

std::optional<Frame> Feed::take() {
  constexpr std::chrono::milliseconds kBetweenChecks(20);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kBetweenChecks, [&] { return has_answer(); })) {
    // The caller's check may wait for a lock of its own, such as Python's.
    lock.unlock();
    CallLimits::check_not_stopped();
    lock.lock();
  }
  if (is_closed_) return std::nullopt;
  if (frames_.empty()) {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return std::nullopt;
  }
  Frame frame = std::move(frames_.front());
  frames_.pop_front();
  lock.unlock();
  changed_.notify_all();
  return frame;
}

bool Feed::is_ready() {
  const std::lock_guard lock(mutex_);
  return has_answer();
}

void Feed::set_listener(std::function<void()> listener) {
  const std::lock_guard lock(listener_mutex_);
  listener_ = std::move(listener);
}

void Feed::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  frames_.clear();
  changed_.notify_all();
}

bool Feed::wait_for_reader(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return has_finished_; });
}

void Feed::announce() {
  changed_.notify_all();
  const std::lock_guard lock(listener_mutex_);
  if (listener_) listener_();
}

}  // namespace ocellus::media
