#pragma once

#include <ocellus/media/tracking.h>

namespace ocellus::media {

/// When a frame came, in seconds that only go forward.
struct Moment {
  double time = 0;
  /// Leaves out most of each gap between frames, in which nothing could have been seen.
  double watched = 0;
};

/// The tracker and the counters each have one, so that they forget a track in the same frame.
class TrackClock {
 public:
  /// Throws if `lost_seconds` is not a length of time.
  explicit TrackClock(const TrackerOptions& options);

  /// A time that stands still, goes back or is no number is taken as one more frame.
  void advance(double time);
  Moment now() const { return now_; }
  /// What a frame usually takes. It follows a change of rate, and hardly a gap.
  double frame_seconds() const { return frame_seconds_.value_or(1.0 / 30); }
  /// Whether so much time has passed that a track's motion says nothing of where it is.
  bool is_long_after(const Moment& seen) const;
  /// Whether to forget a track that was last seen then.
  bool has_expired(const Moment& seen) const;

 private:
  double lost_seconds_;
  std::optional<double> last_time_;
  std::optional<double> frame_seconds_;
  Moment now_;
};

}  // namespace ocellus::media
