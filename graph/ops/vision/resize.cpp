// Resize and Upsample: the size and the scale of each axis, and the sum over their taps.
#include "graph/ops/vision/resize.h"

#include <bit>

#include "graph/ops/math/reductions.h"

namespace ocellus {
namespace {

/// Of an f64 that depends on nothing but run-time sizes, in the run being planned.
double present_real(const Expr& value) {
  return value->sizes != nullptr ? std::bit_cast<double>(value->sizes->present(value))
                                 : value->real;
}

/// A literal, if `scale` is the same for sizes in general, as 2h / h is.
Expr simplify_scale(const Expr& scale) {
  const Expr now = like(scale, present_real(scale));
  return scale->sizes != nullptr && scale->sizes->assume(equal(scale, now)) ? now : scale;
}

/// The `count` elements of an input, as f64.
Indices known_doubles(const Lowering& op, int position, size_t count, std::string_view name) {
  require(count == 0 || (op.has_input(position) && op.input(position).size() == count),
          "{} needs {} values", name, count);
  Indices values = count > 0 ? op.known_formulas(position) : Indices();
  for (Expr& value : values) value = cast(value, DataType::F64);
  return values;
}

Indices given_scales(const Lowering& op, size_t count) {
  if (!op.node.has("scales"))
    return known_doubles(op, ResizeSettings::has_roi(op.node) ? 2 : 1, count,
                         "'scales' or 'sizes'");
  Indices scales;
  for (const float scale : op.node.reals("scales")) scales.push_back(number(DataType::F64, scale));
  require(scales.size() == count, "'scales' needs {} values", count);
  return scales;
}

void apply_scale(ResizeAxis& axis, const Expr& scale) {
  axis.scale = simplify_scale(scale);
  axis.has_rounded_scale = true;
  if (axis.scale == like(scale, 1)) return;
  // The product is a float, as exporters compute it: 10 * 0.7f must give 7.
  const Expr length = cast(index(axis.input), DataType::F32) * cast(axis.scale, DataType::F32);
  const Expr is_valid = (axis.scale > 0) & (length < kMaxElements);
  require(is_valid->sizes != nullptr ? is_valid->sizes->decide(is_valid) : is_valid->integer != 0,
          "a scale of {} is not valid", present_real(axis.scale));
  axis.output = as_dimension(extent_from(length));
}

void apply_sizes(const Lowering& op, const std::vector<int>& resized,
                 std::vector<ResizeAxis>& axes) {
  const Extents sizes = op.known_sizes(3);
  require(sizes.size() == resized.size(), "'sizes' needs {} values", resized.size());
  element_count(sizes);  // Checks the limits.
  const std::string policy = op.node.text("keep_aspect_ratio_policy", "stretch");
  Expr shared;
  for (size_t i = 0; i < resized.size(); ++i) {
    ResizeAxis& axis = axes[resized[i]];
    // Sizes from data also name the batch and the channels. If those stay as they are now, that is
    // guarded, since each axis that may change multiplies the taps.
    const bool is_leading = !op.node.has("axes") && axes.size() > 2 && i < 2;
    const bool stays =
        is_leading && sizes[i].present() == axis.input.present() && sizes[i] == axis.input;
    if (!stays) axis.output = as_dimension(sizes[i]);
    axis.scale = as_double(axis.output) / max(as_double(axis.input), 1);
    shared = !shared                  ? axis.scale
             : policy == "not_larger" ? min(shared, axis.scale)
                                      : max(shared, axis.scale);
  }
  for (const int position : resized) {
    ResizeAxis& axis = axes[position];
    axis.scale = simplify_scale(policy == "stretch" ? axis.scale : shared);
    if (policy != "stretch") axis.output = as_dimension(extent_from(axis.scale * axis.input + 0.5));
  }
}

std::vector<ResizeAxis> make_axes(const Lowering& op, const ResizeSettings& settings) {
  const Value x = op.input(0);
  std::vector<ResizeAxis> axes;
  for (const Extent& extent : x.shape) axes.push_back({extent, extent});
  const std::vector<int> resized = op.node.has("axes")
                                       ? normalise_axes(op.node.integers("axes"), x.rank())
                                       : axes_from(0, x.rank());
  if (settings.crops()) {
    const Indices roi = known_doubles(op, 1, 2 * resized.size(), "'roi'");
    for (size_t i = 0; i < resized.size(); ++i) {
      axes[resized[i]].roi_start = roi[i];
      axes[resized[i]].roi_end = roi[i + resized.size()];
    }
  }
  if (op.has_input(3) && op.input(3).size() > 0) {
    apply_sizes(op, resized, axes);
    return axes;
  }
  const Indices scales = given_scales(op, resized.size());
  for (size_t i = 0; i < resized.size(); ++i) apply_scale(axes[resized[i]], scales[i]);
  return axes;
}

bool is_copied(const ResizeAxis& axis) {
  const Expr one = like(axis.scale, 1);
  return axis.scale == one && axis.roi_start == like(one, 0) && axis.roi_end == one;
}

void resize(Lowering& op) {
  const Value x = op.input(0);
  const ResizeSettings settings(op.node);
  const std::vector<ResizeAxis> axes = make_axes(op, settings);
  const DataType real = is_float(x.type) ? value_type(x.type) : DataType::F32;
  Extents shape;
  for (const ResizeAxis& axis : axes) shape.push_back(axis.output);
  if (element_count(shape) == 0) return op.set_output(0, op.declare(x.type, shape));
  require(x.size() > 0, "cannot resize the empty shape {}", to_string(x.shape));

  std::map<int, ResizeTaps> moving;
  for (int i = 0; i < x.rank(); ++i) {
    if (!is_copied(axes[i])) moving.emplace(i, make_taps(op, settings, axes[i], real));
  }
  op.output(x.type, shape, [&](const Indices& at) {
    Indices first = at;
    Extents counts(x.rank(), 1);
    Expr is_inside = boolean(true);
    for (const auto& [i, taps] : moving) {
      first[i] = taps.first(at[i]);
      counts[i] = taps.count;
      if (taps.is_inside) is_inside = is_inside & taps.is_inside(at[i]);
    }
    Expr value = x(first);
    if (settings.mode != "nearest" && !moving.empty()) {
      value = op.reduce_nested(Op::Add, counts, [&](const Indices& tap) {
        Indices source = first;
        Expr weight = number(real, 1);
        for (const auto& [i, taps] : moving) {
          source[i] = first[i] + tap[i];
          weight = weight * taps.weight(at[i], tap[i]);
        }
        return cast(x(source), real) * weight;
      });
      if (!is_float(x.type)) {
        value = min(max(apply(Op::Rint, value), cast(lowest(x.type), real)),
                    cast(highest(x.type), real));
      }
    }
    return select(is_inside, cast(value, x.type),
                  number(x.type, op.node.real("extrapolation_value", 0.0F)));
  });
}

}  // namespace

void add_resize(Operators& table) {
  const AttributeRule mode = one_of("mode", {"nearest", "linear", "bilinear", "cubic"});
  table.insert({
      {"Resize",
       sized_by(
           {1, 2, 3},
           {{2, 4},
            {mode,
             one_of("coordinate_transformation_mode",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                     "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
             one_of("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
             one_of("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}),
             "cubic_coeff_a", "exclude_outside", "extrapolation_value", "antialias", "axes",
             "whole_extent"},
            resize})},
      {"Upsample", sized_by({1}, {{1, 2}, {mode, "scales"}, resize})},
  });
}

}  // namespace ocellus
