// Video files, cameras and RTSP streams, decoded by FFmpeg.
#pragma once

#include "tools/common/files/frame_stream.h"

namespace ocellus::cli {

bool is_rtsp_address(std::string_view text);
/// Whether it is such an address, a V4L2 device, or a file with a video's extension.
bool is_video(const std::string& name);
/// `text`, without the password of any address in it.
std::string without_password(const std::string& text);

/// Its frames are I420, and all have the size of the first. Reading throws at the end of a file
/// that was damaged or cut short.
FrameStream open_video(const std::string& name);

}  // namespace ocellus::cli
