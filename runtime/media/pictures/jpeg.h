#pragma once

#include <ocellus/media/frame.h>

#include <functional>

#include "graph/base/files.h"

namespace ocellus {

/// From the size of an upright picture, how many columns and rows to leave out at each side.
using MarginRule = std::function<FrameSize(FrameSize)>;

/// What decode_jpeg gives, less those margins. Its pixels may lie in `scratch`, which spares a
/// series of photos the faults of new pages. Nothing unless it is a JPEG in colour or grey.
std::optional<media::Frame> decode_jpeg_centre(Bytes contents, const MarginRule& margins,
                                               std::vector<std::uint8_t>& scratch);

}  // namespace ocellus
