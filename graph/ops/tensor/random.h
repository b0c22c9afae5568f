#pragma once

#include <array>

#include "graph/primitives/expr.h"

namespace ocellus {

/// Two u32 values.
using Words = std::array<Expr, 2>;

/// Threefry-2x32, with 20 rounds.
Words threefry(const Words& key, const Words& counter);

}  // namespace ocellus
