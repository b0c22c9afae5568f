// What FFmpeg before 8 leaves out of HEIF, the container of HEIC and AVIF pictures.
#pragma once

#include "runtime/media/pictures/pictures.h"

namespace ocellus {

/// By the brands that the file names. An AVIF file is a HEIF file too.
bool is_heif(Bytes contents);
bool is_avif(Bytes contents);

/// The file's main picture, cropped, turned and mirrored as the file says.
Tensor apply_heif_transforms(Tensor picture, Bytes contents);

}  // namespace ocellus
