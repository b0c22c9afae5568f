// From high dynamic range to the levels that networks are trained on.
#pragma once

#include <ocellus/media/frame.h>

#include "runtime/media/ffmpeg/api.h"

namespace ocellus::media {

/// Whether its transfer function is HLG or PQ.
bool is_hdr(const AVFrame& frame);

/// `frame` is yuv420p10, with the matrix and range of `colours`. `result` is yuv420p of the same
/// size, and becomes BT.709 of the full range, in which HDR's reference white is white. Brighter
/// light is squeezed into the last few levels.
void tone_map(const AVFrame& frame, const FrameSource& colours, std::int64_t threads,
              AVFrame& result);

}  // namespace ocellus::media
