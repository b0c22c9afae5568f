// The frames on their way from a source's thread to its caller.
#pragma once

#include <ocellus/media/frame.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace ocellus::media {

using SteadyClock = std::chrono::steady_clock;

inline double seconds_between(SteadyClock::time_point start, SteadyClock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

enum class Delivery : std::uint8_t {
  Every,   ///< The reader waits for the caller.
  Newest,  ///< A frame replaces the one that waits.
  Played,  ///< Likewise, once its time has come. For a source that can be read faster than that.
};

class Feed {
 public:
  // For the reader. Once the feed is closed, those that can wait throw Stopped.
  void set_delivery(Delivery delivery) { delivery_ = delivery; }
  Delivery delivery() const { return delivery_; }
  void put(Frame frame);
  void sleep(double seconds);
  void check_open() const;
  /// `failure` may be null.
  void finish(std::exception_ptr failure);

  // For the caller, as in Source.
  std::optional<Frame> take();
  bool is_ready();
  /// Once this returns, the earlier listener is not running.
  void set_listener(std::function<void()> listener);
  void close();
  bool is_closed() const { return is_closed_; }
  bool is_live() const { return delivery_ != Delivery::Every; }
  /// Whether the reader has finished within that time.
  bool wait_for_reader(std::chrono::milliseconds patience);

 private:
  bool has_answer() const { return is_closed_ || has_finished_ || !frames_.empty(); }
  void announce();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Frame> frames_;
  std::exception_ptr failure_;
  bool has_finished_ = false;
  std::atomic<bool> is_closed_ = false;
  std::atomic<Delivery> delivery_ = Delivery::Every;
  std::optional<SteadyClock::time_point> first_played_;
  std::recursive_mutex listener_mutex_;
  std::function<void()> listener_;
};

}  // namespace ocellus::media
