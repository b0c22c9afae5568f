#include "runtime/media/tracking/clock.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"

namespace ocellus::media {
namespace {

// The most watching that one frame stands for.
constexpr double kMostWatched = 0.25;
// A track's motion is followed for this many seconds more than `lost_seconds`.
constexpr double kLongestGap = 2;
// Whatever the times, tracks expire, and the sum of the steps is exact to far less than a frame.
constexpr double kShortestStep = 1e-4;
constexpr double kLongestStep = 1e6;
constexpr double kTimeRounding = 1e-5;
// How far the usual length of a frame moves towards each frame's.
constexpr double kRateFollowing = 0.25;

}  // namespace

TrackClock::TrackClock(const TrackerOptions& options) : lost_seconds_(options.lost_seconds) {
  if (!std::isfinite(lost_seconds_) || lost_seconds_ < 0)
    fail(ErrorCode::InvalidInput, "lost_seconds is {}, but must be finite and not negative",
         lost_seconds_);
}

void TrackClock::advance(double time) {
  const bool is_later = last_time_ && std::isfinite(time) && time > *last_time_;
  const double step =
      is_later ? std::clamp(time - *last_time_, kShortestStep, kLongestStep) : frame_seconds();
  if (is_later && frame_seconds_)
    *frame_seconds_ *= std::pow(std::min(step / *frame_seconds_, 2.0), kRateFollowing);
  else if (is_later)
    frame_seconds_ = step;
  now_.time += step;
  now_.watched += std::min(step, kMostWatched);
  if (std::isfinite(time))
    last_time_ = time;
  else if (last_time_)
    *last_time_ += step;
}

bool TrackClock::is_long_after(const Moment& seen) const {
  return now_.time - seen.time > lost_seconds_ + kLongestGap;
}

bool TrackClock::has_expired(const Moment& seen) const {
  return now_.watched - seen.watched > lost_seconds_ + kTimeRounding || is_long_after(seen);
}

}  // namespace ocellus::media
