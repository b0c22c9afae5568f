#pragma once

#include <ocellus/media/source.h>

namespace ocellus::media {

/// What a source says of its colours.
struct ColourTags {
  std::optional<YuvMatrix> matrix;
  std::optional<YuvRange> range;
  /// Whether its size tells its matrix, where it names none. Raw frames are as the model was told.
  bool is_video = true;
};

/// What players take a video for that names no matrix: BT.709 if it is HD, and else BT.601.
YuvMatrix matrix_by_size(FrameSize size);

/// The options come first, then the tags, then the size.
FrameSource choose_colours(PixelFormat format, FrameSize size, const ColourTags& tags,
                           const SourceOptions& options);

}  // namespace ocellus::media
