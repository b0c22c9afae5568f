// Follows boxes from frame to frame, and counts them. One thread at a time may use each object.
#pragma once

#include <ocellus/error.h>
#include <ocellus/media/result.h>

namespace ocellus::media {

struct TrackerOptions {
  /// A box with at least this score can start a track. One from `low_score` up can only continue
  /// one.
  double high_score = 0.25;
  double low_score = 0.1;
  /// A track that is missing from the frames for longer is forgotten. A gap between two frames
  /// counts as a quarter of a second at most.
  double lost_seconds = 1.5;
};

/// Tracks by ByteTrack's method.
class Tracker {
 public:
  explicit Tracker(const TrackerOptions& options = {});
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  /// Sets `track` and `trail` (of centres) of the boxes that belong to a track, and clears those of
  /// the others. Call it for every frame, with or without boxes. `time` is in seconds.
  void update(std::vector<Detected>& detections, double time);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Counts the tracks whose centres cross a line between its ends. Up across a line from left to
/// right is `in`. It takes each frame after the Tracker, and needs the same options.
class LineCounter {
 public:
  explicit LineCounter(const Line& line, const TrackerOptions& options = {});
  LineCounter(LineCounter&&) noexcept;
  LineCounter& operator=(LineCounter&&) noexcept;
  ~LineCounter();

  LineCount update(const std::vector<Detected>& detections, double time);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Says which tracks are inside a polygon, by the middle of a box's bottom edge, and for how long
/// they have been. It takes each frame after the Tracker, and needs the same options.
class ZoneCounter {
 public:
  explicit ZoneCounter(const Polygon& zone, const TrackerOptions& options = {});
  ZoneCounter(ZoneCounter&&) noexcept;
  ZoneCounter& operator=(ZoneCounter&&) noexcept;
  ~ZoneCounter();

  ZoneCount update(const std::vector<Detected>& detections, double time);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ocellus::media
