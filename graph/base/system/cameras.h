// How the system names a camera, and by which of FFmpeg's input devices it is read.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ocellus::os {

struct CameraDriver {
  const char* demuxer;
  const char* format_option;
  bool option_takes_codecs;  ///< Else it takes only the names of pixel formats.
};

CameraDriver camera_driver();

/// With a number after it, this names a camera on every system.
constexpr std::string_view kNumberedCamera = "/dev/video";

/// It need not be plugged in. Linux also takes a link to a camera, and Windows "video=NAME".
bool is_camera_name(const std::string& name);

/// For the driver. `list` gives the cameras that the driver knows, and is called if they are
/// needed.
std::string camera_address(const std::string& name,
                           const std::function<std::vector<std::string>()>& list);

}  // namespace ocellus::os
