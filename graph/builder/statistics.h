#pragma once

#include "graph/builder/draft.h"

namespace ocellus {

/// Refuses a node that normalises a frame's levels of 0..255 by a mean and a deviation for 0..1.
void check_statistics(const GraphDraft& draft, const Node& node);

}  // namespace ocellus
