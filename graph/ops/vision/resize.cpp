// Resize and Upsample. Each axis's taps and weights are worked out on the host, in doubles, so
// that every device takes the same side of a tie.
#include "graph/ops/vision/resize.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/math/reductions.h"

namespace ocellus {
namespace {

struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  /// The scale is their ratio. Kept apart, sizes give positions with one rounding, so ties are
  /// exact.
  double numerator = 1;
  double denominator = 1;
  double roi_start = 0;
  double roi_end = 1;

  double scale() const { return numerator / denominator; }
};

double source_position(const ResizeSettings& settings, const Axis& axis, double at) {
  const std::string& how = settings.transformation;
  const auto last = static_cast<double>(axis.input - 1);
  const auto outputs = static_cast<double>(axis.output);
  const double exact_outputs = static_cast<double>(axis.input) * axis.numerator / axis.denominator;
  const double centre = (at + 0.5) * axis.denominator / axis.numerator;
  if (how == "asymmetric") return at * axis.denominator / axis.numerator;
  if (how == "align_corners") {
    return axis.output == 1 ? 0
                            : at * last / ((settings.whole_extent ? outputs : exact_outputs) - 1);
  }
  if (how == "tf_half_pixel_for_nn") return centre;
  if (how == "pytorch_half_pixel" && axis.output == 1) return 0;
  if (how == "half_pixel_symmetric")
    return (last + 1) / 2 * (1 - outputs / exact_outputs) + centre - 0.5;
  if (!settings.crops()) return centre - 0.5;
  if (axis.output == 1) return (axis.roi_start + axis.roi_end) * last / 2;
  return axis.roi_start * last + at * (axis.roi_end - axis.roi_start) * last / (outputs - 1);
}

double nearest_pixel(const ResizeSettings& settings, const Axis& axis, double position) {
  // A scale given as a float is rounded: a third must still take pixel 3, not pixel 2.9999999.
  const double tie = std::round(2 * position) / 2;
  if (axis.denominator == 1 && std::fabs(position - tie) <= 0x1p-23 * (position + 0.5))
    position = tie;
  if (settings.rounding == "round_prefer_floor") return std::ceil(position - 0.5);
  if (settings.rounding == "round_prefer_ceil") return std::floor(position + 0.5);
  const bool up =
      settings.rounding == "ceil" || (settings.rounding == "simple" && axis.scale() < 1);
  return up ? std::ceil(position) : std::floor(position);
}

double filter_weight(const ResizeSettings& settings, double distance) {
  const double d = std::fabs(distance);
  const double a = settings.cubic_a;
  if (settings.mode != "cubic") return std::max(1 - d, 0.0);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

/// For each output along one axis: its first tap, the weights from there on, and whether it lies in
/// the input.
struct Taps {
  int64_t count = 1;
  std::vector<int64_t> first;
  std::vector<double> weights;
  std::vector<int64_t> inside;
};

/// The host holds about 30 bytes for each while it makes the tables.
constexpr int64_t kMostTaps = 1 << 26;

Taps make_taps(const ResizeSettings& settings, const Axis& axis) {
  const bool nearest = settings.mode == "nearest";
  const double squeeze = settings.antialias ? std::min(axis.scale(), 1.0) : 1.0;
  const double reach = std::ceil((settings.mode == "cubic" ? 2 : 1) / squeeze);
  const auto last = static_cast<double>(axis.input - 1);
  Taps taps{.count = nearest ? 1 : 2 * static_cast<int64_t>(reach)};
  if (element_count(Shape{axis.output, taps.count}) > kMostTaps) {
    fail(ErrorCode::Unsupported, "{} outputs along one axis, of {} taps each, pass the limit of {}",
         axis.output, taps.count, kMostTaps);
  }
  for (int64_t at = 0; at < axis.output; ++at) {
    double position = source_position(settings, axis, static_cast<double>(at));
    const bool inside = !settings.crops() || (position >= 0 && position <= last);
    if (!inside) position = 0;
    taps.inside.push_back(inside ? 1 : 0);
    if (nearest) {
      const double pixel = std::clamp(nearest_pixel(settings, axis, position), 0.0, last);
      taps.first.push_back(static_cast<int64_t>(pixel));
      continue;
    }
    const double first = std::floor(position) + 1 - reach;
    taps.first.push_back(static_cast<int64_t>(first));
    double total = 0;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const double pixel = first + static_cast<double>(tap);
      const bool dropped = settings.exclude_outside && (pixel < 0 || pixel > last);
      taps.weights.push_back(dropped ? 0 : filter_weight(settings, (pixel - position) * squeeze));
      total += taps.weights.back();
    }
    for (double& weight : std::span(taps.weights).last(taps.count)) weight /= total;
  }
  return taps;
}

std::vector<double> known_reals(const Lowering& op, int position) {
  if (!op.has_input(position) || op.input(position).size() == 0) return {};
  return to_doubles(op.known(op.input(position)));
}

void apply_sizes(const Node& node, const std::vector<int>& resized, const Extents& sizes,
                 std::vector<Axis>& axes) {
  element_count(sizes);
  for (size_t i = 0; i < resized.size(); ++i) {
    Axis& axis = axes[resized[i]];
    axis.output = sizes[i].pin();
    axis.numerator = static_cast<double>(sizes[i].pin());
    axis.denominator = static_cast<double>(std::max<int64_t>(axis.input, 1));
  }
  const std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || resized.empty()) return;
  const auto [least, most] =
      std::ranges::minmax(resized, {}, [&](int axis) { return axes[axis].scale(); });
  const Axis leader = axes[policy == "not_larger" ? least : most];
  for (const int position : resized) {
    Axis& axis = axes[position];
    axis.numerator = leader.numerator;
    axis.denominator = leader.denominator;
    axis.output = std::llround(axis.scale() * static_cast<double>(axis.input));
  }
}

std::vector<Axis> make_axes(const Lowering& op, const ResizeSettings& settings) {
  const Value x = op.input(0);
  std::vector<Axis> axes;
  for (const int64_t extent : pin(x.shape)) axes.push_back({extent, extent});
  const std::vector<int> resized = resized_axes(op);
  if (settings.crops()) {
    const std::vector<double> roi = known_reals(op, 1);
    require(roi.size() == 2 * resized.size(), "'roi' needs {} values", 2 * resized.size());
    for (size_t i = 0; i < resized.size(); ++i) {
      axes[resized[i]].roi_start = roi[i];
      axes[resized[i]].roi_end = roi[i + resized.size()];
    }
  }
  if (op.has_input(3) && op.input(3).size() > 0) {
    const Shape sizes = op.known_integers(3);
    require(sizes.size() == resized.size(), "'sizes' needs {} values", resized.size());
    apply_sizes(op.node, resized, sizes, axes);
    return axes;
  }
  const std::vector<double> scales = resize_scales(op);
  require(scales.size() == resized.size(), "'scales' or 'sizes' needs {} values", resized.size());
  for (size_t i = 0; i < resized.size(); ++i) {
    Axis& axis = axes[resized[i]];
    // The product is a float, as exporters compute it: 10 * 0.7f must give 7.
    const float extent = static_cast<float>(axis.input) * static_cast<float>(scales[i]);
    require(scales[i] > 0 && extent < static_cast<float>(kMaxElements),
            "a scale of {} is not valid", scales[i]);
    axis.numerator = scales[i];
    axis.output = scales[i] == 1 ? axis.input : static_cast<int64_t>(extent);
  }
  return axes;
}

void resize(Lowering& op) {
  const Value x = op.input(0);
  const ResizeSettings settings(op.node);
  if (resize_any_size(op, settings)) return;
  const std::vector<Axis> axes = make_axes(op, settings);
  const DataType real = is_float(x.type) ? value_type(x.type) : DataType::F32;
  Extents shape;
  for (const Axis& axis : axes) shape.push_back(axis.output);

  op.output(x.type, shape, [&](const Indices& at) {
    require(x.size() > 0, "cannot resize the empty shape {}", to_string(x.shape));
    Indices first = at;
    Extents counts(x.rank(), 1);
    std::map<int, Value> weights;
    Expr inside = boolean(true);
    for (int i = 0; i < x.rank(); ++i) {
      const Axis& axis = axes[i];
      if (axis.input == axis.output && axis.scale() == 1 && axis.roi_start == 0 &&
          axis.roi_end == 1) {
        continue;
      }
      const Taps taps = make_taps(settings, axis);
      first[i] = look_up_pixel(op, taps.first, axis.input, at[i]);
      counts[i] = taps.count;
      if (!taps.weights.empty()) {
        weights[i] = op.constant(make_tensor(real, {axis.output, taps.count}, taps.weights));
      }
      if (settings.crops()) {
        inside = inside & op.constant(make_integer_tensor(DataType::Bool, {axis.output},
                                                          taps.inside))({at[i]});
      }
    }
    Expr value = x(first);
    if (!weights.empty()) {
      value = op.reduce_nested(Op::Add, counts, [&](const Indices& tap) {
        Indices source = first;
        Expr weight = number(real, 1);
        for (const auto& [i, table] : weights) {
          source[i] = first[i] + tap[i];
          weight = weight * table({at[i], tap[i]});
        }
        return cast(x(source), real) * weight;
      });
      if (!is_float(x.type)) {
        value = min(max(apply(Op::Rint, value), cast(lowest(x.type), real)),
                    cast(highest(x.type), real));
      }
    }
    return select(inside, cast(value, x.type),
                  number(x.type, op.node.real("extrapolation_value", 0.0F)));
  });
}

}  // namespace

Expr look_up_pixel(Lowering& op, const std::vector<int64_t>& table, int64_t extent,
                   const Expr& at) {
  const int64_t repeats = std::max<int64_t>(std::ssize(table) / extent, 1);
  int64_t position = 0;
  if (std::ranges::all_of(table, [&](int64_t pixel) { return pixel == position++ / repeats; })) {
    return at / repeats;
  }
  const auto [low, high] = std::ranges::minmax(table);
  return to_index(op.constant(make_integer_tensor(DataType::I32, {std::ssize(table)}, table))({at}),
                  {low, high});
}

std::vector<int> resized_axes(const Lowering& op) {
  const int rank = op.input(0).rank();
  return op.node.has("axes") ? normalise_axes(op.node.integers("axes"), rank) : axes_from(0, rank);
}

std::vector<double> resize_scales(const Lowering& op) {
  if (op.has_input(3) && op.input(3).size() > 0) return {};
  if (!op.node.has("scales")) return known_reals(op, ResizeSettings::has_roi(op.node) ? 2 : 1);
  const std::vector<float> given = op.node.reals("scales");
  return {given.begin(), given.end()};
}

void add_resize(Operators& table) {
  const AttributeRule mode = one_of("mode", {"nearest", "linear", "bilinear", "cubic"});
  table.insert({
      {"Resize",
       {{2, 4},
        {mode,
         one_of("coordinate_transformation_mode",
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
         one_of("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
         one_of("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}),
         "cubic_coeff_a", "exclude_outside", "extrapolation_value", "antialias", "axes",
         "whole_extent"},
        resize}},
      {"Upsample", {{1, 2}, {mode, "scales"}, resize}},
  });
}

}  // namespace ocellus
