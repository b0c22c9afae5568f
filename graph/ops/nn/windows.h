// The attributes that convolutions and poolings share.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// `auto_pad`, `pads`, `strides`, `dilations` and `kernel_shape`, followed by `more`.
std::vector<AttributeRule> window_attributes(const std::vector<AttributeRule>& more);

/// Those of this node, and its `group`, to hand on to a Conv.
Attributes convolution_attributes(const Lowering& op);

/// From the last axis to the second, or back.
Value move_channels(Lowering& op, const Value& x, bool to_front);

/// An attribute with `count` integers, each `fallback` if it is absent.
Shape spatial_attribute(const Node& node, std::string_view name, size_t count, int64_t fallback);

struct PaddedWindow : Window {
  Extent pad_end = 0;

  /// Whether each window that reaches past the input has a tap on its edge.
  bool has_edge_as_tap() const {
    return dilation == 1 && surely_at_most(max(pad, pad_end), taps - 1);
  }
};

/// A window for each spatial extent of `input`.
std::vector<PaddedWindow> make_windows(const Node& node, const Extents& input, const Shape& kernel);

}  // namespace ocellus
