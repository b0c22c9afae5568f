// Which pixels a Resize reads along one axis, and with what weights.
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

/// The expressions are f64, and depend on nothing but run-time sizes. So the host computes them,
/// and the device needs no doubles.
struct ResizeAxis {
  Extent input;
  Extent output;
  Expr scale = number(DataType::F64, 1);
  /// The model gives the scale as a float, so it may be a rounding of the ratio that was meant.
  bool has_rounded_scale = false;
  Expr roi_start = number(DataType::F64, 0);
  Expr roi_end = number(DataType::F64, 1);
};

inline Expr as_double(const Extent& extent) { return cast(index(extent), DataType::F64); }

/// Something about the output with index `at` along one axis.
using AxisRule = std::function<Expr(const Expr& at)>;

/// Each output along one axis reads `count` neighbouring pixels.
struct ResizeTaps {
  Extent count = 1;
  AxisRule first;  ///< An index, which may lie outside the input.
  std::function<Expr(const Expr& at, const Expr& tap)> weight;  ///< Not for `nearest`.
  AxisRule is_inside;  ///< False for the extrapolation value. Empty unless the Resize crops.
};

/// Adds any Maps that tabulate the taps. The weights are of type `real`. The axis is not empty.
ResizeTaps make_taps(Lowering& op, const ResizeSettings& settings, const ResizeAxis& axis,
                     DataType real);

/// `pixel`, clamped to `bounds`, as an index that is read from a table. A fixed table that repeats
/// each pixel a whole number of times becomes a division, so that the readers fuse it as a view.
AxisRule tabulate_pixels(Lowering& op, const Extent& outputs, const Bounds& bounds,
                         const AxisRule& pixel);

}  // namespace ocellus
