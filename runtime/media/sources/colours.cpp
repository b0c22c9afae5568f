#include "runtime/media/sources/colours.h"

#include <algorithm>

namespace ocellus::media {

YuvMatrix matrix_by_size(FrameSize size) {
  constexpr std::int64_t kLeastHdLength = 1280;
  constexpr std::int64_t kMostSdRows = 576;
  const auto [rows, length] = std::minmax(size.height, size.width);
  return length >= kLeastHdLength || rows > kMostSdRows ? YuvMatrix::Bt709 : YuvMatrix::Bt601;
}

FrameSource choose_colours(PixelFormat format, FrameSize size, const ColourTags& tags,
                           const SourceOptions& options) {
  const FrameSource& usual = options.usual;
  // A model that was given another matrix than the default keeps it.
  const bool goes_by_size =
      tags.is_video && format >= PixelFormat::Nv12 && usual.matrix == YuvMatrix::Bt601;
  const YuvMatrix unnamed = goes_by_size ? matrix_by_size(size) : usual.matrix;
  const std::optional<YuvRange> range = options.range ? options.range : tags.range;
  return {format, options.matrix.value_or(tags.matrix.value_or(unnamed)),
          range.value_or(usual.range), format == PixelFormat::Grey && range == YuvRange::Limited};
}

}  // namespace ocellus::media
