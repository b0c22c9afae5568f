#pragma once

#include "graph/base/tensors.h"

namespace ocellus {

/// The largest difference between two elements: for floats as a share of the largest of `expected`,
/// and for integers as it is. Infinite if the shapes differ, or only one of a pair is finite.
double largest_difference(const Tensor& actual, const Tensor& expected);

}  // namespace ocellus
