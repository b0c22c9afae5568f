// How far a result is from the expected one, element by element.
#pragma once

#include "graph/base/tensors.h"

namespace ocellus {

/// For each element, the size that its error is measured against.
///
/// That is its own magnitude. But a sum can cancel, and then has the error of its terms, so the
/// scale is at least the usual magnitude where it lies: the highest upper quartile of the tensor
/// and of the element's slices (its channel, its row and so on), but no more than the largest value
/// of any of those slices. So neither a few large values nor a large channel hide an error in the
/// small ones. Zeros and what is not finite do not count.
std::vector<double> error_scales(const Tensor& expected);

/// The largest difference between two elements: for floats as a share of that element's scale, and
/// for integers as it is. Infinite if the shapes differ, or only one of a pair is finite.
double largest_difference(const Tensor& actual, const Tensor& expected);

/// The error, if it is past what <ocellus/verify.h> allows. `had_halves` says whether `actual` was
/// computed from values that were rounded to f16.
std::optional<double> excess_error(const Tensor& actual, const Tensor& expected, bool had_halves);

}  // namespace ocellus
