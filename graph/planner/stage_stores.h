#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// Has a Contraction that would scatter its results over many planes of an output write them with
/// the channels innermost, and adds a Map that transposes them. It runs after `choose_layouts`.
void stage_scattered_stores(Program& program);

}  // namespace ocellus
