#pragma once

#include <deque>
#include <map>
#include <vector>

#include "runtime/media/ffmpeg/handles.h"

namespace ocellus::media {

/// Finds the packets whose frames `every` will skip, so that the decoder can leave out those that
/// no other frame refers to. Packets are not in the frames' order, so it looks ahead.
class SpareFrames {
 public:
  struct Verdict {
    av::Owned<AVPacket> packet;  ///< Null if more must be added first.
    bool is_spare = false;
  };

  /// Each packet must be one frame.
  explicit SpareFrames(std::int64_t every) : every_(every) {}

  void add(av::Owned<AVPacket> packet);
  /// `frames` have been counted so far. After the last packet it needs to look no further.
  Verdict next(std::int64_t frames, bool is_after_last);
  /// The decoder has given the frame of this timestamp. Gives the timestamps of the frames before
  /// it that the decoder has left out.
  std::vector<std::int64_t> left_out_before(std::int64_t stamp);

 private:
  std::int64_t every_;
  std::deque<av::Owned<AVPacket>> ahead_;
  /// The timestamps of the frames to come, and whether each is spare.
  std::multimap<std::int64_t, bool> to_come_;
  /// Some files number their packets in place of giving their frames' times.
  bool has_display_times_ = false;
  bool lacks_times_ = false;
};

}  // namespace ocellus::media
