// From a decoder's frames to ours.
#pragma once

#include <ocellus/media/source.h>

#include "runtime/media/ffmpeg/handles.h"

namespace ocellus::media {

/// As EXIF numbers them, by the display matrix. Any angle is taken to the nearest quarter turn.
std::int64_t orientation_of(const AVStream& stream);
/// A frame's own matrix comes before its stream's.
std::int64_t orientation_of(const AVFrame& frame, std::int64_t of_stream);

class FrameConverter {
 public:
  /// `usual_matrix` holds for frames that name none, whatever their size.
  FrameConverter(const SourceOptions& options, std::optional<YuvMatrix> usual_matrix,
                 std::int64_t threads)
      : options_(options), usual_matrix_(usual_matrix), threads_(threads) {}

  /// It shares the decoder's memory if that is upright, and in one of our formats.
  Frame to_frame(av::Owned<AVFrame> decoded, std::int64_t orientation);
  /// RGB u8 [1, height, width, 3], at the full resolution of its colours. It is not turned.
  Tensor to_picture(av::Owned<AVFrame> decoded);

 private:
  FrameSource colours_of(const AVFrame& frame, PixelFormat format) const;
  av::Owned<AVFrame> tone_mapped(av::Owned<AVFrame> decoded);
  /// From YUV to YUV it keeps the matrix and the range.
  av::Owned<AVFrame> converted(const AVFrame& frame, AVPixelFormat format);

  SourceOptions options_;
  std::optional<YuvMatrix> usual_matrix_;
  std::int64_t threads_;
  av::Owned<SwsContext> scaler_;
};

}  // namespace ocellus::media
