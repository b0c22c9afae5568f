// Where a kernel may take the functions of helpers/fast_math.cl, and how it calls them.
#pragma once

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// Whether its results are only as exact as halves, and no whole number is decided by a float.
bool allows_fast_math(const Work& work);

/// Whether the device divides inexactly, and this kernel or one that reads it makes integers of
/// floats: helpers/division.cl.
bool must_correct_quotients(const Work& work);

/// Nothing unless `node` has a fast form. Its operands are vectors of `width`.
std::optional<std::string> spell_fast_math(const ExprNode& node,
                                           const std::vector<std::string>& operands, int64_t width);

}  // namespace ocellus::opencl
