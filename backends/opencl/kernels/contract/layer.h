// A Contract as its kernel families see it.
#pragma once

#include "graph/primitives/program.h"

namespace ocellus::opencl {

struct Layer {
  /// With all its pixels in one row, if it has one tap and no padding, and is not depthwise.
  Primitive primitive;
  /// Each live row stands for this many of the leading pixels; 0 if all are needed.
  int64_t pixels_in_live_row = 0;
  /// What to schedule for: of a list with a live count, a few rows are usually live.
  Contract typical;

  const Contract& contract() const { return *primitive.contract(); }
};

Layer make_layer(const Primitive& primitive);

/// Whether it is a Contract that sums over more than a window.
inline bool is_dense(const Primitive& primitive) {
  return primitive.contract() != nullptr && !primitive.contract()->is_depthwise();
}

/// Whether its input is a sum itself.
inline bool has_dear_input(const Contract& contract) { return contract.input->bound != 0; }

}  // namespace ocellus::opencl
