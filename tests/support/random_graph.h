#pragma once

#include "tests/support/testing.h"

namespace ocellus::testing {

/// A graph of up to `steps` random operators over rank-4 tensors of odd sizes, with branches and
/// several outputs. `largest` bounds the channels of a convolution.
TestGraph random_graph(unsigned seed, int steps = 10, int64_t largest = 70);

}  // namespace ocellus::testing
