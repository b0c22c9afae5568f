#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// Has a Map that samples all channels of a picture at the same computed places, as RoiAlign and
/// GridSample do, read and write copies with the channels innermost. It runs after
/// `choose_layouts`, for the tensors whose layout that could not choose.
void stage_sampled_channels(Program& program);

}  // namespace ocellus
