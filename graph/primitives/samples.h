// The imagined runs by which Sizes judges what holds in general.
#pragma once

#include <random>

#include "graph/primitives/sizes.h"

namespace ocellus {

/// The value in one sample of the argument at `position`. Sample 0 is the present run.
int64_t imagine(const Sizes::Argument& argument, size_t position, size_t sample,
                std::minstd_rand& random);

}  // namespace ocellus
