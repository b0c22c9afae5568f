#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// Whether a constant operand keeps its range and its digits when it is rounded to f16.
bool survives_as_halves(const Program& program, const Expr& weights);

}  // namespace ocellus
