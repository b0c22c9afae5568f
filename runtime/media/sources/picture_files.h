// Pictures as a source.
#pragma once

#include "runtime/media/sources/reading.h"

namespace ocellus::media {

/// One frame.
Reader open_picture(Reading& reading, const std::filesystem::path& path);
/// A frame for each picture, which has an `error` if that cannot be read.
Reader open_folder(Reading& reading, const std::filesystem::path& folder);
/// Likewise for these files.
Reader open_photos(Reading& reading, const std::vector<std::string>& files);

}  // namespace ocellus::media
