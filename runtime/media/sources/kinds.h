// What a source's name stands for. Telling needs no FFmpeg, and reads nothing from a pipe.
#pragma once

#include <ocellus/import.h>

namespace ocellus::media {

enum class InputKind : std::uint8_t {
  Picture,  ///< One still picture, for read_picture().
  Stream,   ///< For a Source. It includes an animated GIF, and a file that only FFmpeg could tell.
  Tensor,   ///< A .npy or .pb file.
};

InputKind kind_of_input(const std::string& name);

/// The name of a camera, which need not be plugged in. "0" is the first, unless there is a file of
/// that name.
std::optional<std::string> camera_named(const std::string& name);

/// Of a file that is named after its format, as "frames.nv12" is.
std::optional<PixelFormat> format_by_extension(const std::string& name);
/// That, or .yuv, .raw or .y4m.
bool has_raw_extension(const std::string& name);

}  // namespace ocellus::media
