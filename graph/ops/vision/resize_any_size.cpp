// Resize for run-time sizes. The host cannot tabulate its positions, so the kernel computes them as
// fractions of whole numbers, which also makes every tie exact.
#include <cmath>

#include "graph/ops/vision/resize.h"

namespace ocellus {
namespace {

/// A scale must be a whole number of these parts, so that it is exact.
constexpr int64_t kScaleParts = 64;

struct Stretch {
  Extent input;
  Extent output;
  // The scale is their ratio.
  Extent numerator = 1;
  Extent denominator = 1;
};

/// A position in the input: `parts` / `unit`.
struct Fraction {
  Expr parts;
  Extent unit;
};

std::optional<std::vector<Stretch>> find_stretches(const Lowering& op) {
  std::vector<Stretch> axes;
  for (const Extent& extent : op.input(0).shape) axes.push_back({extent, extent});
  const std::vector<int> resized = resized_axes(op);
  const std::vector<double> scales = resize_scales(op);
  const Extents sizes = scales.empty() && op.has_input(3) ? op.known_sizes(3) : Extents();
  if (scales.size() + sizes.size() != resized.size()) return std::nullopt;
  for (size_t i = 0; i < resized.size(); ++i) {
    Stretch& axis = axes[resized[i]];
    if (scales.empty()) {
      if (sizes[i] < 1 || sizes[i] > kMaxElements) return std::nullopt;
      axis.numerator = axis.output = as_dimension(sizes[i]);
      axis.denominator = axis.input;
    } else {
      const double parts = scales[i] * kScaleParts;
      if (!(parts >= 1 && parts <= 1 << 10) || parts != std::floor(parts)) return std::nullopt;
      axis.numerator = static_cast<int64_t>(parts);
      axis.denominator = kScaleParts;
      axis.output = axis.input * axis.numerator / kScaleParts;
    }
    const Extent common = common_factor(axis.numerator, axis.denominator);
    axis.numerator = exact_quotient(axis.numerator, common).value();
    axis.denominator = exact_quotient(axis.denominator, common).value();
  }
  return axes;
}

Fraction fraction_at(const ResizeSettings& settings, const Stretch& axis, const Expr& at) {
  const std::string& how = settings.transformation;
  if (how == "asymmetric") return {at * axis.denominator, axis.numerator};
  if (how == "align_corners") return {at * (axis.input - 1), as_dimension(max(axis.output - 1, 1))};
  const Expr centre = (at * 2 + 1) * axis.denominator;
  if (how == "tf_half_pixel_for_nn") return {centre, 2 * axis.numerator};
  if (how == "pytorch_half_pixel" && axis.output == 1) return {index(0), 1};
  return {centre - axis.numerator, 2 * axis.numerator};
}

Expr round_position(const ResizeSettings& settings, const Stretch& axis, const Fraction& position) {
  const auto& [parts, unit] = position;
  if (settings.rounding == "round_prefer_floor") return (parts * 2 + unit - 1) / (2 * unit);
  if (settings.rounding == "round_prefer_ceil") return (parts * 2 + unit) / (2 * unit);
  const bool up = settings.rounding == "ceil" ||
                  (settings.rounding == "simple" && axis.numerator < axis.denominator);
  return (up ? parts + unit - 1 : parts) / unit;
}

/// Keys's kernel, for a distance of up to 2.
Expr cubic_weight(const Expr& distance, double a) {
  const Expr d = apply(Op::Abs, distance);
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) * (d - 2));
}

bool has_plain_taps(const Lowering& op, const ResizeSettings& settings) {
  const std::string& how = settings.transformation;
  return !(settings.mode == "cubic" && settings.exclude_outside) && !settings.antialias &&
         !settings.crops() && how != "half_pixel_symmetric" &&
         (settings.mode == "nearest" || is_float(op.input(0).type)) &&
         op.node.text("keep_aspect_ratio_policy", "stretch") == "stretch" && op.input(0).size() > 0;
}

}  // namespace

bool resize_any_size(Lowering& op, const ResizeSettings& settings) {
  const Value x = op.input(0);
  const auto axes = has_plain_taps(op, settings) ? find_stretches(op) : std::nullopt;
  if (!axes) return false;
  Extents shape;
  std::vector<int> moving;
  // Sizes that are given for the other axes may be run-time ones too.
  bool is_open = resize_scales(op).empty() && !is_fixed(x.shape);
  for (int i = 0; i < x.rank(); ++i) {
    const Stretch& axis = (*axes)[i];
    shape.push_back(axis.output);
    if (axis.numerator.is(1) && axis.denominator.is(1)) continue;
    moving.push_back(i);
    is_open = is_open || !is_fixed({axis.input, axis.output});
    const bool aligns_to_fraction =
        settings.transformation == "align_corners" && !settings.whole_extent;
    if (aligns_to_fraction && axis.input * axis.numerator != axis.output * axis.denominator)
      return false;
    // Past this a scale's product would round as a float, and a position might not fit in an index.
    const Extent longest = max(axis.input, axis.output);
    if (longest > 1 << 14 || longest * max(axis.numerator, axis.denominator) > 1 << 28)
      return false;
  }
  const bool is_cubic = settings.mode == "cubic";
  if (!is_open || (is_cubic && moving.size() > 2)) return false;

  op.output(x.type, shape, [&](const Indices& at) {
    Indices first = at;
    Indices fractions;
    for (const int i : moving) {
      const Fraction position = fraction_at(settings, (*axes)[i], at[i]);
      if (settings.mode == "nearest") {
        first[i] = round_position(settings, (*axes)[i], position);
      } else {
        first[i] = position.parts / position.unit;
        fractions.push_back(cast(position.parts % position.unit, x.type) / position.unit);
      }
    }
    return op.reduce_nested(
        Op::Add, Extents(fractions.size(), is_cubic ? 4 : 2), [&](const Indices& tap) {
          Indices source = first;
          Expr weight = number(x.type, 1);
          for (size_t i = 0; i < tap.size(); ++i) {
            const Expr offset = tap[i] - (is_cubic ? 1 : 0);
            source[moving[i]] = first[moving[i]] + offset;
            weight = weight *
                     (is_cubic ? cubic_weight(cast(offset, x.type) - fractions[i], settings.cubic_a)
                               : select(equal(offset, 0), 1 - fractions[i], fractions[i]));
          }
          return tap.empty() ? x(source) : x(source) * weight;
        });
  });
  return true;
}

}  // namespace ocellus
