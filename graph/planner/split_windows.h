#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// Takes a pooling or a resize one axis at a time, where that is less work. It goes by the
/// tensors' strides, and what it stores is never f16, so it runs after those are chosen.
void split_windows(Program& program);

}  // namespace ocellus
