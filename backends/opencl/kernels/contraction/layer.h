// A Contraction as its kernel families see it.
#pragma once

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

struct Layer {
  /// With all its pixels in one row, if it has one tap and no padding, and is not depthwise.
  Primitive primitive;
  /// Each live row stands for this many of the leading pixels; 0 if all are needed.
  Extent pixels_in_live_row = 0;
  /// What to schedule for: of a list with a live count, a few rows are usually live. Its sizes are
  /// fixed.
  Contraction typical;
  /// The same, and with run-time sizes also a smaller and a larger one, as later runs may bring.
  std::vector<Contraction> likely;

  const Contraction& contraction() const { return *primitive.contraction(); }
};

Layer make_layer(const Primitive& primitive);

/// For a family that loads `width` neighbouring depths at once, where a picture's few channels
/// would leave most terms empty. This makes the whole window the depth of such a layer.
Primitive with_taps_in_depth(const Work& work, int64_t width);

/// The geometric mean of `estimate` over the layer's likely sizes.
double mean_cost(const Layer& layer, const std::function<double(const Contraction&)>& estimate);

/// Whether the sizes that its weights have are fixed.
inline bool has_fixed_channels(const Contraction& contraction) {
  return is_fixed({contraction.depth, contraction.channels});
}

/// Whether its weights can be packed ahead.
inline bool has_constant_weights(const Program& program, const Contraction& contraction) {
  return has_fixed_channels(contraction) && contraction.groups.is_fixed() &&
         program.is_constant(contraction.weight);
}

/// Whether it is a Contraction that sums over more than a window.
inline bool is_dense(const Primitive& primitive) {
  return primitive.contraction() != nullptr && !primitive.contraction()->is_depthwise();
}

/// Whether its input is a sum itself.
inline bool has_expensive_input(const Contraction& contraction) {
  return contraction.input->bound != 0;
}

}  // namespace ocellus::opencl
