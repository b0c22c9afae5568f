#pragma once

#include <ocellus/tensor.h>

#include "graph/base/files.h"

namespace ocellus::media {

/// RGB u8 [1, height, width, 3], upright and without alpha. The formats that decode_picture() lacks
/// go to FFmpeg, which tells some by the extension of `path`. Of an animated GIF or AVIF it is the
/// first frame. Errors give the cause alone.
Tensor decode_still(const MappedFile& file, const std::filesystem::path& path);

}  // namespace ocellus::media
