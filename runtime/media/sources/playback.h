// From a demuxer's packets to numbered, timed frames in the feed.
#pragma once

#include "runtime/media/sources/live_packets.h"
#include "runtime/media/sources/reading.h"
#include "runtime/media/sources/timeline.h"

namespace ocellus::media {

/// Numbers and times go on from one connection to the next.
class Playback {
 public:
  Playback(Reading& reading, av::Log& log) : reading_(reading), log_(log), sound_(reading.taps) {}

  /// Plays to the end, past frames that are damaged, and then throws if any were.
  void play_whole(Demuxer& demuxer);
  /// Plays until the connection is lost, and gives the reason. Damage gets one warning.
  std::string play_live(Demuxer& demuxer);
  std::int64_t frames() const { return frames_; }

 private:
  class Connection;

  Reading& reading_;
  av::Log& log_;
  Timeline timeline_;
  SoundRelay sound_;
  std::int64_t frames_ = 0;  ///< With those that were skipped or dropped.
  SteadyClock::time_point latest_frame_;
  bool has_told_taps_ = false;
  bool has_warned_ = false;
};

/// By its header, which may be wrong. Negative if that does not say.
std::int64_t estimate_frame_count(const Demuxer& demuxer);

}  // namespace ocellus::media
