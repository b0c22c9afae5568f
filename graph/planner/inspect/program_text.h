// A Program as text for people. docs/development.md has an example.
#pragma once

#include "graph/planner/plan.h"

namespace ocellus {

/// The tensors that are in use, and then the primitives.
std::string to_text(const Program& program);

/// Its program, its launches and its pool.
std::string to_text(const Plan& plan);

}  // namespace ocellus
