// When each frame of a written video is shown.
#pragma once

#include <optional>

#include "runtime/media/sources/tap.h"

namespace ocellus::media {

/// Turns frames' times into ticks that start at 0 and rise strictly.
class FrameClock {
 public:
  /// `facts` may lack a rate, which then comes from `first_gap`, the seconds between the first two
  /// frames. With `is_fixed_rate`, a tick is a frame's period, or a small part of a guessed one.
  FrameClock(const StreamFacts& facts, double first_gap, bool is_fixed_rate);

  AVRational tick() const { return tick_; }
  /// Of the frames that are written.
  AVRational rate() const { return rate_; }

  double seconds_in(std::int64_t ticks) const { return static_cast<double>(ticks) * av_q2d(tick_); }

  std::int64_t place(double time, std::int64_t number);
  /// When the last frame ends.
  std::int64_t end(const std::optional<StreamEnd>& source_end) const;

 private:
  std::int64_t ticks_in(double seconds) const;

  std::int64_t every_;
  bool has_stated_rate_;
  AVRational rate_{};
  AVRational tick_{};
  std::int64_t period_ = 1;
  /// The fewest ticks between two frames: a millisecond, which is all that Matroska tells apart.
  std::int64_t least_gap_ = 1;

  /// Of the frame that was placed last.
  struct Placed {
    double time;
    std::int64_t number;
    std::int64_t at;
    std::int64_t gap;  ///< Since the frame before it.
  };
  std::optional<Placed> last_;
  /// The frames' time at tick 0.
  double origin_ = 0;
};

}  // namespace ocellus::media
