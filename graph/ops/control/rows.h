#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// For a node that reads a list with a live count: whether its shapes may fit the live rows alone,
/// and not the list's capacity.
bool needs_row_count(const Lowering& op);

}  // namespace ocellus
