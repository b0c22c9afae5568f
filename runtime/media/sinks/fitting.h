// From a Frame to the picture that an encoder takes.
#pragma once

#include <ocellus/media/frame.h>

#include "runtime/media/ffmpeg/handles.h"

namespace ocellus::media {

/// Shares the planes of a 4:2:0 frame that owns them, and copies any other. An odd side is made
/// even, by repeating the last row or column. Grey becomes 4:2:0 with no stated matrix.
av::Owned<AVFrame> to_av_frame(const Frame& frame);

/// What decides how a picture's bytes are read.
struct PictureLayout {
  int width = 0;
  int height = 0;
  AVPixelFormat format = AV_PIX_FMT_NONE;
  AVColorSpace matrix = AVCOL_SPC_UNSPECIFIED;
  AVColorRange range = AVCOL_RANGE_UNSPECIFIED;

  bool operator==(const PictureLayout&) const = default;
};

PictureLayout picture_layout_of(const AVFrame& picture);
AVColorSpace colour_space_of(YuvMatrix matrix);

/// Gives each picture the size, format and colours of a video.
class Fitter {
 public:
  /// `video` is I420 or NV12, with even sides.
  explicit Fitter(const PictureLayout& video) : video_(video) {}

  /// A picture that has the layout already is passed on as it is.
  av::Owned<AVFrame> fit(av::Owned<AVFrame> picture);

 private:
  PictureLayout video_;
  PictureLayout scaled_;  ///< What `scaler_` reads.
  av::Owned<SwsContext> scaler_;
};

}  // namespace ocellus::media
