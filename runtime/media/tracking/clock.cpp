#include "runtime/media/tracking/clock.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"

namespace ocellus::media {
namespace {

// How much watching one frame stands for. The lower bound lets tracks expire whatever the times.
constexpr double kLeastWatched = 1e-3;
constexpr double kMostWatched = 0.25;
// A track's motion is followed for this many seconds more than `lost_seconds`.
constexpr double kLongestGap = 2;
// Keeps the sum of the steps exact to far less than a frame, after a wild time.
constexpr double kLongestStep = 1e6;
constexpr double kTimeRounding = 1e-4;

}  // namespace

TrackClock::TrackClock(const TrackerOptions& options) : lost_seconds_(options.lost_seconds) {
  if (!std::isfinite(lost_seconds_) || lost_seconds_ < 0)
    fail(ErrorCode::InvalidInput, "lost_seconds is {}, but must be finite and not negative",
         lost_seconds_);
}

void TrackClock::advance(double time) {
  const bool is_later = last_time_ && std::isfinite(time) && time > *last_time_;
  const double step = is_later ? std::min(time - *last_time_, kLongestStep) : frame_seconds_;
  const double watched = std::clamp(step, kLeastWatched, kMostWatched);
  if (step <= kMostWatched) frame_seconds_ = watched;
  now_.time += step;
  now_.watched += watched;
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
