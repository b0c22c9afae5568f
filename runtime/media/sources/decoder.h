#pragma once

#include <functional>

#include "runtime/media/ffmpeg/handles.h"
#include "runtime/media/ffmpeg/log.h"

namespace ocellus::media {

/// Whether each packet is a whole frame, which needs no other.
bool has_only_key_frames(const AVStream& stream);

class Decoder {
 public:
  /// With `low_delay`, the threads share each frame. Otherwise each has its own, which is faster,
  /// and holds back as many frames.
  Decoder(const AVStream& stream, av::Log& log, std::int64_t threads, bool low_delay);

  /// Hands out the frames that `packet` completes, or with null all that are left. Gives FFmpeg's
  /// status, which is negative if data was damaged. Later packets may still be decoded.
  int decode(const AVPacket* packet, const std::function<void(av::Owned<AVFrame>)>& take);
  /// For the packets from here on: whether to leave out a frame that no other refers to.
  void set_may_leave_out(bool may) {
    codec_->skip_frame = may ? AVDISCARD_NONREF : AVDISCARD_DEFAULT;
  }
  /// What the frames so far say of their rate. 0/1 if nothing.
  AVRational rate() const { return codec_->framerate; }

 private:
  av::Owned<AVCodecContext> codec_;
};

}  // namespace ocellus::media
