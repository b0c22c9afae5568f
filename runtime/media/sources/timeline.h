// One clock for a source's frames and its sound.
#pragma once

#include <optional>

#include "runtime/media/sources/tap.h"

namespace ocellus::media {

/// Makes times that start at 0 and rise, of timestamps that may be missing, repeat, wrap or jump.
/// All are in seconds.
class Timeline {
 public:
  /// Starts a connection. Its first frame comes `gap` after the latest. `step` is from one frame to
  /// the next. If the timestamps `may_jump`, a long leap forward is a new clock, and not a pause.
  void resume(double gap, double step, bool may_jump);
  /// The time of the next frame.
  double place(std::optional<double> stamp);
  /// The time of a sound. Nothing until the frames have shown where its clock stands.
  std::optional<double> time_of(double stamp) const;

 private:
  double step_ = 0;
  bool may_jump_ = false;
  std::optional<double> gap_;
  std::optional<double> latest_;
  std::optional<double> offset_;  ///< From a timestamp to its time.
  double latest_stamp_ = 0;
};

/// Passes a source's sound to its taps, on the frames' clock.
class SoundRelay {
 public:
  explicit SoundRelay(const std::vector<std::shared_ptr<Tap>>& taps) : taps_(taps) {}

  /// Chooses a connection's sound, and gives the index of its stream, or -1. After the first
  /// connection, only sound of the same kind will do.
  int connect(const AVFormatContext& context);
  void describe(StreamFacts& facts) const;
  void add(av::Owned<AVPacket> packet);
  /// Passes on the packets that `timeline` can place.
  void flush(const Timeline& timeline);

 private:
  const std::vector<std::shared_ptr<Tap>>& taps_;
  bool has_connected_ = false;
  std::shared_ptr<AVCodecParameters> parameters_;
  AVRational time_base_ = {0, 1};      ///< Of the taps.
  AVRational own_time_base_ = {0, 1};  ///< Of this connection.
  std::deque<av::Owned<AVPacket>> waiting_;
  std::optional<std::int64_t> latest_;
};

}  // namespace ocellus::media
