// Uncompressed video from a file or a pipe: Y4M, or raw frames one after another.
#pragma once

#include "runtime/media/sources/byte_stream.h"
#include "runtime/media/sources/colours.h"
#include "runtime/media/sources/reading.h"

namespace ocellus::media {

struct RawFormat {
  PixelFormat pixels = PixelFormat::I420;
  FrameSize size;
  bool is_y4m = false;
  // If the stream says.
  std::optional<YuvRange> range;
  AVRational rate = {0, 1};
  AVRational aspect = {0, 1};
};

bool starts_as_y4m(ByteStream& stream);
/// Nothing, with the header left unread, unless the frames are 8-bit 4:2:0 or grey.
std::optional<RawFormat> take_y4m_header(ByteStream& stream);

/// The reader throws if the stream ends inside a frame.
Reader open_raw_frames(Reading& reading, std::shared_ptr<ByteStream> stream,
                       const RawFormat& format);

}  // namespace ocellus::media
