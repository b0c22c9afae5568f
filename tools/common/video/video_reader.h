// Video files, cameras and RTSP streams, decoded by FFmpeg.
#pragma once

#include "tools/common/files/frame_stream.h"

namespace ocellus::cli {

/// Whether it is an address, a V4L2 device, or a file with a video's extension.
bool is_video(const std::string& name);

/// Its frames are I420, and their size may change. Reading throws at the end of a file
/// that was damaged or cut short. If `name` is the stand-in for an address, `address` is that.
FrameStream open_video(const std::string& name, const std::string& address);

}  // namespace ocellus::cli
