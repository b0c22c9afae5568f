// The progress of streams, on standard error.
#pragma once

#include <fmt/core.h>
#include <ocellus/device.h>

#include <chrono>
#include <optional>

#include "graph/base/system/file.h"

namespace ocellus::cli {

using Clock = std::chrono::steady_clock;

/// The rate leaves out the first frame, which may wait for the compiler.
class Meter {
 public:
  explicit Meter(std::optional<int64_t> total) : total_(total) {}

  /// A frame that has failed has no tier.
  void count_frame(std::optional<Tier> tier = {}) {
    if (tier == Tier::Host) ++host_frames_;
    last_ = Clock::now();
    if (frames_++ == 0) first_ = last_;
    if (!is_shown_ || last_ - shown_ < std::chrono::milliseconds(200)) return;
    shown_ = last_;
    fmt::print(stderr, "\r\x1b[K{}", describe());
  }
  void finish() const { fmt::print(stderr, "{}{}\n", is_shown_ ? "\r\x1b[K" : "", describe()); }

 private:
  std::string describe() const {
    const double seconds = std::chrono::duration<double>(last_ - first_).count();
    return fmt::format(
        "{}{} frames{}{}", frames_,
        total_ > frames_ ? fmt::format(" of {}", total_.value_or(0)) : "",
        seconds > 0 ? fmt::format(", {:.1f} a second", static_cast<double>(frames_ - 1) / seconds)
                    : "",
        host_frames_ > 0 ? fmt::format(", {} on the host", host_frames_) : "");
  }

  std::optional<int64_t> total_;
  bool is_shown_ = os::is_terminal(stderr) && !os::is_terminal(stdout);
  int64_t frames_ = 0;
  int64_t host_frames_ = 0;
  Clock::time_point first_;
  Clock::time_point last_;
  Clock::time_point shown_;
};

}  // namespace ocellus::cli
