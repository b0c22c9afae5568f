#pragma once

#include "graph/planner/device_traits.h"
#include "graph/primitives/program.h"

namespace ocellus {

/// Has a Contraction that would scatter its results over many planes of an output write them with
/// the channels innermost, and adds a Map that transposes them. It runs after `choose_layouts`.
void stage_scattered_stores(Program& program);

/// Makes one Map of the parts of a concat along an innermost axis as short as a pixel's channels.
/// Each part by itself would store single elements. On a GPU it takes only plain copies. It runs
/// after `choose_layouts`.
void join_interleaved_stores(Program& program, const DeviceTraits& device);

/// Stores the i32 results of a large reduction, such as an ArgMax, and widens them to i64 in a Map
/// of its own. A kernel with 64-bit values runs without vectors.
void stage_wide_stores(Program& program);

}  // namespace ocellus
