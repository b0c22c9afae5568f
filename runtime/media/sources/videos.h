// The sources that FFmpeg reads.
#pragma once

#include "runtime/media/sources/byte_stream.h"
#include "runtime/media/sources/reading.h"

namespace ocellus::media {

/// A file or a pipe, whose header is read at once.
Reader open_video(Reading& reading, const std::shared_ptr<ByteStream>& stream,
                  const std::string& name);
/// These connect on the reader's thread, and again whenever a live source is lost.
Reader open_address(Reading& reading, const std::string& address);
Reader open_camera(Reading& reading, const std::string& camera);

}  // namespace ocellus::media
