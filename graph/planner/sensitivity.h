// Where a value's rounding to f16 would be magnified by what reads it.
#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// A periodic function turns an error that is small beside its argument into one as large as its
/// result. So do a logarithm and a division, where they meet a number that halves cannot hold, or
/// that is what cancellation has left.
///
/// What such a reader takes is sensitive, and so is whatever that is computed from by arithmetic
/// alone, the products of a layer and the least or largest of many values included. An activation
/// ends the chain: behind it lie layers like any others. So does a sum, such as a normalisation's
/// variance, unless the reader is a logarithm: a spectrogram's power is a sum of two squares, each
/// of which may be what cancellation has left.
struct Sensitivity {
  std::vector<bool> tensors;
  std::vector<bool> products;  ///< For each primitive: whether its sum of products is.

  explicit Sensitivity(const Program& program);
};

}  // namespace ocellus
