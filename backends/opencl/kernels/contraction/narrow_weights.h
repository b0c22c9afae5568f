// Quantised weights of a float Contraction. They stay 4 or 8 bits wide on the device, and a kernel
// dequantises them as it loads them.
#pragma once

#include <unordered_map>

#include "backends/opencl/kernels/contraction/layer.h"

namespace ocellus::opencl {

/// The parts of a Contraction's weight.
struct NarrowWeights {
  Expr values;  ///< The quantised ones: u8 or i8.
  int64_t bits = 8;
  /// Its other loads, such as scales and zero points. Each stays the same for this many depths.
  std::unordered_map<Expr, int64_t, Expr::Hasher> parameters;

  /// One byte from the values of two depths.
  static Expr join(const Expr& even, const Expr& odd);
  /// The value at `depth`, from that byte.
  Expr pick(const Expr& byte, const Expr& depth) const;
};

/// Nothing if the weights are floats, or are better made floats ahead.
std::optional<NarrowWeights> find_narrow_weights(const Program& program,
                                                 const Contraction& contraction);

}  // namespace ocellus::opencl
