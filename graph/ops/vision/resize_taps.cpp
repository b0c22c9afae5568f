// The taps of a Resize. Along an axis, output `at` lies at start + at * step in the input. The host
// computes those two numbers in f64, and a small Map multiplies them out in fixed point, so that
// every device takes the same side of a tie. Where the sizes are fixed, that Map is folded.
#include <algorithm>
#include <array>
#include <cmath>

#include "graph/ops/vision/resize.h"

namespace ocellus {
namespace {

/// A fixed-point number has a whole digit, and two for its fraction. A digit is an i32 argument of
/// the kernel, and its product with an index fits in an i64.
constexpr int kDigitBits = 31;
constexpr int64_t kDigitBase = int64_t{1} << kDigitBits;

/// The tables of a longer axis may be too large to fold.
constexpr int64_t kLongAxis = 1 << 14;

/// Output `at` lies at `start` + `at` * `step`, in pixels of the input.
struct SourceLine {
  Expr start;
  Expr step;
};

SourceLine source_line(const ResizeSettings& settings, const ResizeAxis& axis) {
  const std::string& how = settings.transformation;
  const Expr input = as_double(axis.input);
  const Expr output = as_double(axis.output);
  const Expr last = input - 1;
  const Expr step = 1 / axis.scale;
  const Expr zero = like(step, 0);
  const Expr is_single = equal(index(axis.output), 1);
  if (how == "asymmetric") return {zero, step};
  // An axis that keeps its size is copied, though this formula would shift it.
  if (how == "tf_half_pixel_for_nn") return {select(equal(step, 1), zero, step / 2), step};
  if (how == "align_corners") {
    const Expr length = settings.whole_extent ? output : input * axis.scale;
    return {zero, select(is_single, zero, last / (length - 1))};
  }
  if (settings.crops()) {
    return {select(is_single, (axis.roi_start + axis.roi_end) / 2, axis.roi_start) * last,
            select(is_single, zero, (axis.roi_end - axis.roi_start) * last / (output - 1))};
  }
  const Expr centre = (step - 1) / 2;
  if (how == "pytorch_half_pixel") return {select(is_single, zero, centre), step};
  if (how == "half_pixel_symmetric") return {(input - output * step) / 2 + centre, step};
  return {centre, step};
}

/// More than the rounding of the line in f64, and of its digits, can move a position.
Expr position_slack(const ResizeAxis& axis) {
  return as_double(axis.input) * 0x1p-49 + as_double(axis.output) * 0x1p-60;
}

/// Moves the line so that a position's floor is the pixel to take, or for a filter the pixel before
/// its centre. A position within rounding of a tie goes the way that the tie does.
SourceLine bias_for_floor(const ResizeSettings& settings, const ResizeAxis& axis,
                          const SourceLine& line) {
  if (settings.mode != "nearest") return {line.start + position_slack(axis), line.step};
  const std::string& rounding = settings.rounding;
  const Expr takes_ceiling = rounding == "simple"
                                 ? axis.scale < 1
                                 : boolean(rounding == "ceil" || rounding == "round_prefer_floor");
  const Expr one = like(line.step, 1);
  const Expr direction = select(takes_ceiling, -one, one);
  const Expr shift =
      rounding.starts_with("round") ? one / 2 : select(takes_ceiling, one, like(one, 0));
  // A scale of a third must take pixel 3, not pixel 2.9999999. On a long axis the allowance stops
  // at an eighth of a pixel.
  const Expr error =
      axis.has_rounded_scale ? min(0.125 / as_double(axis.input), 0x1p-23) : like(one, 0);
  return {line.start + shift + direction * (position_slack(axis) + error * (line.start + 0.5)),
          line.step + direction * error * line.step};
}

std::array<Expr, 3> fixed_point_digits(Expr value) {
  std::array<Expr, 3> digits;
  for (Expr& digit : digits) {
    const Expr whole = apply(Op::Floor, value);
    digit = cast(cast(whole, DataType::I32), DataType::I64);
    value = (value - whole) * kDigitBase;
  }
  return digits;
}

/// A point of a line, by long multiplication.
class SourcePosition {
 public:
  SourcePosition(const SourceLine& line, const Expr& at) {
    const std::array<Expr, 3> start = fixed_point_digits(line.start);
    const std::array<Expr, 3> step = fixed_point_digits(line.step);
    Expr carry = number(DataType::I64, 0);
    for (size_t i = sums_.size(); i-- > 0;) {
      sums_[i] = cast(at, DataType::I64) * step[i] + start[i] + carry;
      carry = apply(Op::ShiftRight, sums_[i], kDigitBits);
    }
  }

  /// An i64.
  const Expr& whole() const { return sums_[0]; }
  Expr fraction(DataType real) const {
    const auto digit = [&](size_t i) { return cast(sums_[i] & (kDigitBase - 1), real); };
    return (digit(1) + digit(2) * (1.0 / kDigitBase)) * (1.0 / kDigitBase);
  }

 private:
  std::array<Expr, 3> sums_;
};

/// A table that depends on run-time sizes is stored, however small it is in the first run: inlined,
/// its i64 arithmetic would keep its reader from using vectors at every later size.
Value tabulate_axis(Lowering& op, DataType type, const Extents& shape, const ElementRule& element) {
  bool has_sizes = false;
  Value table = op.map(type, shape, [&](const Indices& at) {
    Expr value = element(at);
    has_sizes = value->sizes != nullptr;
    return value;
  });
  op.slot(table).is_kept = has_sizes;
  return table;
}

/// A triangle, or Keys's cubic.
Expr filter_weight(const ResizeSettings& settings, const Expr& distance) {
  const Expr d = apply(Op::Abs, distance);
  if (settings.mode != "cubic") return max(1 - d, 0);
  const double a = settings.cubic_a;
  const Expr rest = max(2 - d, 0);
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * rest * rest);
}

/// Antialiasing widens the filter by as much as the axis shrinks.
Expr filter_squeeze(const ResizeSettings& settings, const ResizeAxis& axis) {
  return settings.antialias ? min(axis.scale, 1) : like(axis.scale, 1);
}

/// The weights of a whole filter at its own width add up to 1.
bool needs_normalising(const ResizeSettings& settings, const ResizeAxis& axis) {
  return settings.exclude_outside || filter_squeeze(settings, axis) != like(axis.scale, 1);
}

/// [outputs, 2 * reach]
Value tabulate_weights(Lowering& op, const ResizeSettings& settings, const ResizeAxis& axis,
                       const SourceLine& line, const Extent& reach, DataType real) {
  const Expr squeeze = cast(filter_squeeze(settings, axis), real);
  const ElementRule weight = [&](const Indices& at) {
    const SourcePosition centre(line, at[0]);
    const Expr offset = at[1] - (reach - 1);
    Expr value = filter_weight(settings, (cast(offset, real) - centre.fraction(real)) * squeeze);
    if (!settings.exclude_outside) return value;
    return select(within(centre.whole() + cast(offset, DataType::I64), axis.input), value,
                  like(value, 0));
  };
  const Extents shape = {axis.output, 2 * reach};
  if (!needs_normalising(settings, axis)) return tabulate_axis(op, real, shape, weight);
  const Value totals = tabulate_axis(op, real, {axis.output}, [&](const Indices& at) {
    return op.reduce(Op::Add, {shape[1]},
                     [&](const Indices& tap) { return weight({at[0], tap[0]}); });
  });
  return tabulate_axis(op, real, shape,
                       [&](const Indices& at) { return weight(at) / totals({at[0]}); });
}

AxisRule tabulate_inside(Lowering& op, const ResizeAxis& axis, const SourceLine& line) {
  const Expr slack = position_slack(axis);
  const Value table = tabulate_axis(op, DataType::Bool, {axis.output}, [&](const Indices& at) {
    return (apply(Op::Abs, line.start + line.step) < highest(DataType::F64)) &
           (SourcePosition({line.start + slack, line.step}, at[0]).whole() >= 0) &
           (SourcePosition({line.start - slack, line.step}, at[0]).whole() < axis.input - 1);
  });
  return [table](const Expr& at) { return table({at}); };
}

/// The taps as plain index arithmetic, if the line repeats each pixel, or skips pixels, a whole
/// number of times. No run then has to compute a table, and `nearest` fuses as a view.
std::optional<ResizeTaps> periodic_taps(const ResizeSettings& settings, const ResizeAxis& axis,
                                        const SourceLine& exact, const Extent& count,
                                        DataType real) {
  if (settings.crops() || settings.transformation == "half_pixel_symmetric" ||
      needs_normalising(settings, axis) || exact.start->op != Op::Literal ||
      exact.step->op != Op::Literal || exact.step->real <= 0)
    return std::nullopt;
  const double step = exact.step->real;
  const int64_t inputs = std::max<int64_t>(std::llround(step), 1);
  const int64_t outputs = std::max<int64_t>(std::llround(1 / step), 1);
  if (std::fabs(step * static_cast<double>(outputs) / static_cast<double>(inputs) - 1) > 0x1p-50)
    return std::nullopt;
  // Positions are counted in parts of a pixel, which has `outputs` of them.
  const Expr start = bias_for_floor(settings, {inputs, outputs, axis.scale}, exact).start * outputs;
  const Extent whole_start = extent_from(apply(Op::Floor, start));
  const Expr rest = cast(start - whole_start, real);
  const auto parts = [=](const Expr& at) { return at * inputs + whole_start; };
  const Extent before = (count - 1) / 2;
  return ResizeTaps{.count = count,
                    .first = [=](const Expr& at) { return parts(at) / outputs - before; },
                    .weight =
                        [=](const Expr& at, const Expr& tap) {
                          const Expr fraction = (cast(parts(at) % outputs, real) + rest) / outputs;
                          return filter_weight(settings, cast(tap - before, real) - fraction);
                        }};
}

}  // namespace

AxisRule tabulate_pixels(Lowering& op, const Extent& outputs, const Bounds& bounds,
                         const AxisRule& pixel) {
  const auto read = [](const Value& table, const Bounds& range) -> AxisRule {
    return [table, range](const Expr& at) { return to_index(table({at}), range); };
  };
  const Value table = tabulate_axis(op, DataType::I32, {outputs}, [&](const Indices& at) {
    return cast(clamp(pixel(at[0]), bounds.low, bounds.high), DataType::I32);
  });
  const std::optional<Tensor> known = op.around().cheap_constant(table);
  if (!known) return read(table, bounds);
  const std::vector<int64_t> pixels = to_integers(*known);
  const int64_t repeats = std::max<int64_t>(std::ssize(pixels) / (bounds.high.present() + 1), 1);
  int64_t position = 0;
  if (std::ranges::all_of(pixels, [&](int64_t each) { return each == position++ / repeats; }))
    return [repeats](const Expr& at) { return at / repeats; };
  const auto [low, high] = std::ranges::minmax(pixels);
  return read(op.constant(*known), {low, high});
}

ResizeTaps make_taps(Lowering& op, const ResizeSettings& settings, const ResizeAxis& axis,
                     DataType real) {
  const SourceLine exact = source_line(settings, axis);
  const bool filters = settings.mode != "nearest";
  const double radius = settings.mode == "cubic" ? 2 : 1;
  const Extent reach =
      filters ? as_dimension(extent_from(apply(Op::Ceil, radius / filter_squeeze(settings, axis))))
              : 1;
  const Extent count = filters ? 2 * reach : 1;
  if (!is_fixed({axis.input, axis.output}) || axis.output > kLongAxis) {
    if (auto periodic = periodic_taps(settings, axis, exact, count, real)) return *periodic;
  }

  ResizeTaps taps{.count = count};
  const SourceLine line = bias_for_floor(settings, axis, exact);
  taps.first = tabulate_pixels(op, axis.output, {1 - count, axis.input - 1}, [&](const Expr& at) {
    return SourcePosition(line, at).whole() - (reach - 1);
  });
  if (filters) {
    taps.weight = [table = tabulate_weights(op, settings, axis, line, reach, real)](
                      const Expr& at, const Expr& tap) { return table({at, tap}); };
  }
  if (settings.crops()) taps.is_inside = tabulate_inside(op, axis, exact);
  return taps;
}

}  // namespace ocellus
