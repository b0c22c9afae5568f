#pragma once

#include <ocellus/import.h>

namespace ocellus::media {

/// COCO's compressed run lengths of a u8 mask [h, w] of 0 and 255, stretched to `size`.
std::string coco_run_lengths(const Tensor& mask, FrameSize size);

}  // namespace ocellus::media
