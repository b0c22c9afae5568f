// A source's sound in a written video.
#pragma once

#include "runtime/media/sinks/container.h"
#include "runtime/media/sources/tap.h"

namespace ocellus::media {

/// Times are in seconds from the video's first frame.
class SoundTrack {
 public:
  virtual ~SoundTrack() = default;
  /// Takes the sound that has come so far. The video lasts at least until `seconds`.
  virtual void advance(double seconds) = 0;
  /// Takes the rest, and cuts it where the video ends.
  virtual void finish(double seconds) = 0;
};

/// Adds a stream to `container`, which copies the sound if it can hold that. `origin` is the
/// source's time at the video's first frame. Null if the source has no sound that can be decoded.
std::unique_ptr<SoundTrack> add_sound_track(Container& container, Tap& tap, double origin);

}  // namespace ocellus::media
