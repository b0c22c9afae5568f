#pragma once

#include <ocellus/media/frame.h>

#include "graph/base/tensors.h"

namespace ocellus::media {

/// New u8 [1, height, width, 3], as the operator YuvToRgb converts. A session of that operator
/// would take several times as long as drawing does.
NewTensor rgb_pixels(const Frame& frame);

}  // namespace ocellus::media
