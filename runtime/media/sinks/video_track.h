// The pictures of a written video.
#pragma once

#include "runtime/media/sinks/container.h"
#include "runtime/media/sinks/fitting.h"

namespace ocellus::media {

/// Adds a stream to a container, and encodes into it. Times are in ticks.
class VideoTrack {
 public:
  struct Timing {
    AVRational tick;
    AVRational rate;
  };
  /// The video has the size of `first`, and its colours where those need no conversion.
  VideoTrack(Container& container, const PictureLayout& first, Timing timing, AVRational aspect,
             av::Log& log);

  void write(av::Owned<AVFrame> picture, std::int64_t at);
  void finish(std::int64_t end);

 private:
  void encode_picture(const AVFrame* picture);
  void write_last(std::int64_t end);

  Container& container_;
  std::optional<Fitter> fitter_;
  av::Owned<AVCodecContext> encoder_;
  AVStream* stream_ = nullptr;
  av::Owned<AVPacket> last_;  ///< It waits for the next, which says how long it lasts.
};

}  // namespace ocellus::media
