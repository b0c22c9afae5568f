// What the lowerings of Resize share.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

struct ResizeSettings {
  std::string mode;
  std::string transformation;
  std::string rounding;
  double cubic_a;
  bool antialias;
  bool exclude_outside;
  /// Where a scale gives a fractional extent, ONNX up to opset 13 aligns the corners to that. Later
  /// opsets use the whole extent, as ONNX Runtime always does, so the importer sets this attribute.
  bool whole_extent;

  explicit ResizeSettings(const Node& node)
      : mode(node.text("mode", "nearest")),
        transformation(node.text("coordinate_transformation_mode",
                                 has_roi(node) ? "half_pixel" : "asymmetric")),
        rounding(node.text("nearest_mode", has_roi(node) ? "round_prefer_floor" : "simple")),
        cubic_a(node.real("cubic_coeff_a", -0.75F)),
        antialias(node.flag("antialias")),
        exclude_outside(node.flag("exclude_outside")),
        whole_extent(node.flag("whole_extent", node.opset > 13)) {}

  /// The form of opset 11 and later.
  static bool has_roi(const Node& node) { return node.op == "Resize" && node.opset >= 11; }
  bool crops() const { return transformation == "tf_crop_and_resize"; }
};

/// `table[at]`, as plain index arithmetic where the table repeats each pixel a whole number of
/// times.
Expr look_up_pixel(Lowering& op, const std::vector<int64_t>& table, int64_t extent, const Expr& at);

/// The axes that `sizes` or `scales` are given for.
std::vector<int> resized_axes(const Lowering& op);
/// Empty if it has `sizes` instead.
std::vector<double> resize_scales(const Lowering& op);

/// Lowers a Resize whose input or output has run-time sizes, in resize_any_size.cpp. False if its
/// sizes are fixed, or its settings need tables from the host.
bool resize_any_size(Lowering& op, const ResizeSettings& settings);

}  // namespace ocellus
