// What a writer needs of a source, beside its frames.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/media/ffmpeg/handles.h"

namespace ocellus::media {

/// A ratio is 0/1 where the source does not say.
struct StreamFacts {
  AVRational aspect = {0, 1};     ///< A pixel's width to its height, in the upright frame.
  AVRational rate = {0, 1};       ///< Frames in a second, before any are skipped or dropped.
  AVRational time_base = {0, 1};  ///< Seconds in a tick of the source's clock.
  std::int64_t every = 1;         ///< As in SourceOptions.
  std::shared_ptr<const AVCodecParameters> sound;  ///< Null if there is none.
  AVRational sound_time_base = {0, 1};
};

struct StreamEnd {
  std::int64_t frames = 0;  ///< With those that were skipped or dropped.
  double seconds = 0;       ///< When the last of them ends.
};

/// The source's thread fills it, and any other may read it. It may outlive the source.
class Tap {
 public:
  /// They are known once the source has given a frame, and then stay.
  StreamFacts facts() const;
  /// The packets of sound that have come so far and start before `seconds`. Their times are in
  /// sound_time_base, on the clock of Frame::time, and rise strictly, also across a reconnection.
  /// The first may be negative. Sound may come after the frames of its time, or go on past the
  /// last.
  std::vector<av::Owned<AVPacket>> take_sound(double seconds);
  /// Known before the source reports its end or its damage. All its sound has then come.
  std::optional<StreamEnd> end() const;

  void set_facts(const StreamFacts& facts);
  /// Past a bound on memory, the oldest that nobody has taken are dropped.
  void add_sound(const AVPacket& packet);
  void set_end(StreamEnd end);

 private:
  av::Owned<AVPacket> pop();

  mutable std::mutex mutex_;
  StreamFacts facts_;
  std::deque<av::Owned<AVPacket>> sound_;
  size_t bytes_ = 0;
  std::optional<StreamEnd> end_;
};

}  // namespace ocellus::media
