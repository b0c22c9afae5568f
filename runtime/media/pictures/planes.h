#pragma once

#include <ocellus/media/frame.h>

namespace ocellus::media {

/// Throws unless the frame has the planes of its format, for one picture.
void check_planes(const Frame& frame);

}  // namespace ocellus::media
