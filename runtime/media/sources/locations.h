// How FFmpeg is to open a server or a camera.
#pragma once

#include <ocellus/media/source.h>

#include <map>

#include "runtime/media/ffmpeg/api.h"

namespace ocellus::media {

struct Location {
  std::string url;      ///< It may hold a password.
  std::string demuxer;  ///< Empty if the contents must tell.
  std::map<std::string, std::string> options;
  /// For each connection, also those that a playlist leads to.
  std::map<std::string, std::string> connection_options;
  AVCodecID codec = AV_CODEC_ID_NONE;  ///< That a camera is to send.
};

/// `address` has been checked. Throws if its certificate is to be verified, and FFmpeg cannot.
Location locate_address(const std::string& address, const SourceOptions& options, bool wants_sound);
Location locate_camera(const std::string& camera, const SourceOptions& options);

}  // namespace ocellus::media
