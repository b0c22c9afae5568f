// CropResize. docs/vision-operators.md defines the positions; their arithmetic is f32, in the
// order written here, so that every device picks the same pixels.
#include "graph/ops/vision/crops.h"

namespace ocellus {
namespace {

/// Rounding must not push a position on the image's edge outside it.
constexpr double kEdgeTolerance = 0.001;

Expr floor_of(const Expr& x) { return apply(Op::Floor, x); }

/// How one output position samples one axis of the image.
struct AxisSample {
  Extent extent = 1;
  Expr position;  ///< In pixels of the image; for `acl`, of the crop.
  Expr inside = boolean(true);
  Expr step;                       ///< Between outputs; `half_pixel` alone.
  Expr is_needed = boolean(true);  ///< If not, a filter takes no taps, and its result is void.
  // For `acl` alone: the crop's first pixel, its direction and its length.
  Expr origin;
  Expr direction;
  Expr length;

  Expr pixel(const Expr& tap) const {
    return to_index(origin ? origin + tap * direction : tap, {0, extent - 1});
  }

  /// Whether `tap` reads the image, rather than the extrapolation value.
  Expr reads(const Expr& tap) const {
    if (!origin) return boolean(true);
    const Expr at = origin + tap * direction;
    return (tap < length) & (at >= 0) & (at <= extent - 1);
  }
};

AxisSample sample_axis(std::string_view sampling, const Expr& from, const Expr& to, Extent extent,
                       int64_t outputs, const Expr& output) {
  const Expr j = cast(output, DataType::F32);
  const Expr last = like(j, extent - 1);
  AxisSample sample{.extent = extent};
  if (sampling == "acl") {
    sample.origin = floor_of(from * last + 0.5);
    const Expr distance = floor_of(to * last + 0.5) - sample.origin;
    sample.direction = select(distance < 0, like(j, -1), like(j, 1));
    sample.length = apply(Op::Abs, distance) + 1;
    sample.position = j * (sample.length / outputs);
    return sample;
  }
  double margin = kEdgeTolerance;
  if (sampling == "half_pixel") {
    margin += 0.5;
    sample.step = (to - from) * extent / outputs;
    sample.position = from * extent + (j + 0.5) * sample.step - 0.5;
  } else if (outputs == 1) {
    sample.position = (from + to) * 0.5 * last;
  } else {
    sample.position = from * last + j * ((to - from) * last / (outputs - 1));
  }
  sample.inside =
      (sample.position >= -margin) &
      (sample.position <= cast(cast(index(extent - 1), DataType::F64) + margin, DataType::F32));
  return sample;
}

using PixelRule = std::function<Expr(const Expr& pixel)>;

Expr interpolate(const AxisSample& sample, const Crops& crops, const PixelRule& read) {
  const auto tap = [&](const Expr& at) {
    return select(sample.reads(at), read(sample.pixel(at)), crops.outside);
  };
  const bool in_crop = static_cast<bool>(sample.origin);
  const Expr position = in_crop ? sample.position : clamp(sample.position, 0, sample.extent - 1);
  if (crops.nearest) return tap(floor_of(in_crop ? position : position + 0.5));
  const Expr low = floor_of(position);
  return crops.blend(tap(low), tap(low + 1), position - low);
}

/// Keys' cubic with a = -0.5, which is Pillow's.
Expr cubic_weight(const Expr& distance) {
  const Expr x = min(distance, 2);
  return select(x < 1, (x * 1.5 - 2.5) * x * x + 1, ((x * -0.5 + 2.5) * x - 4) * x + 2);
}

/// A triangle or a cubic, widened by the shrink factor, with its weights normalised inside the
/// image. Every output along the axis takes the same number of taps, so that neighbours can share a
/// vector.
Expr filter(Lowering& op, const AxisSample& sample, const Crops& crops, const PixelRule& read) {
  const Expr scale = max(apply(Op::Abs, sample.step), 1);
  const Expr slope = 1 / scale;
  const Expr radius = crops.cubic ? scale * 2 : scale;
  const Expr first = max(floor_of(sample.position - radius) + 1, 0);
  const Expr taps = select(sample.is_needed, apply(Op::Ceil, radius * 2), like(radius, 0));
  const Expr count = to_index(taps, {0, sample.extent});
  const auto weight = [&](const Expr& step) {
    const Expr tap = first + cast(step, DataType::F32);
    const Expr distance = apply(Op::Abs, tap - sample.position) * slope;
    const Expr height = crops.cubic ? cubic_weight(distance) : max(1 - distance, 0);
    return select(tap <= sample.extent - 1, height, like(tap, 0));
  };
  const Expr sum = op.reduce_up_to(Op::Add, count, [&](const Expr& step) {
    const Expr term = weight(step) * read(sample.pixel(first) + step);
    if (crops.is_finite()) return term;
    // A tap of no weight must not spread an infinity or a NaN.
    return select(apply(Op::Abs, weight(step)) > 0, term, like(term, 0));
  });
  return sum / op.reduce_up_to(Op::Add, count, weight);
}

/// Likewise, but on differences from the nearest pixel, so that a flat area keeps its level
/// exactly.
Expr filter_differences(Lowering& op, const AxisSample& sample, const Crops& crops,
                        const PixelRule& read) {
  if (!crops.is_finite()) return filter(op, sample, crops, read);
  const Expr nearest = read(sample.pixel(floor_of(sample.position + 0.5)));
  return nearest +
         filter(op, sample, crops, [&](const Expr& pixel) { return read(pixel) - nearest; });
}

Expr whole_level(const Expr& x) { return floor_of(clamp(x, 0, 255) + 0.5); }

/// Pillow filters along rows first, and rounds after each filter. An enlarged picture has no fine
/// detail but that rounding, and networks notice it, so there this replaces `otherwise`.
Expr enlarge_as_pillow(Lowering& op, AxisSample row, const AxisSample& column, const Crops& crops,
                       const std::function<Expr(const Expr&, const Expr&)>& read,
                       const Expr& otherwise) {
  row.is_needed = (apply(Op::Abs, row.step) <= 1) & (apply(Op::Abs, column.step) <= 1);
  const Expr enlarged = filter(op, row, crops, [&](const Expr& y) {
    return whole_level(filter(op, column, crops, [&](const Expr& x) { return read(y, x); }));
  });
  return select(row.is_needed, enlarged, otherwise);
}

void crop_resize(Lowering& op) {
  const Crops crops = crops_of(op, {4}, "boxes");
  const Value& image = crops.image;
  const std::string sampling = op.node.text("sampling", "tensorflow");
  const bool antialias = op.node.flag("antialias");
  require(!antialias || (sampling == "half_pixel" && !crops.nearest),
          "'antialias' needs sampling 'half_pixel', and method 'bilinear' or 'bicubic'");
  require(antialias || !crops.cubic, "method 'bicubic' needs 'antialias'");
  const bool has_levels = op.node.flag("whole_levels");
  require(antialias || !has_levels, "'whole_levels' needs 'antialias'");
  const auto clamped = [&](const Expr& x) { return has_levels ? clamp(x, 0, 255) : x; };
  const auto sample_of = [&](const Crops::Region& region, int axis, const Indices& at) {
    return sample_axis(sampling, region.numbers[axis - 1], region.numbers[axis + 1],
                       image.shape[axis], crops.shape[axis].fixed(), at[axis]);
  };
  const auto level = [&](const Indices& at) { return cast(image(at), DataType::F32); };
  // With a crop for each image, whole rows are filtered first. That runs along memory, and a pixel
  // then costs the sum of the two filters' widths, and not their product.
  Operand short_image;
  if (antialias && surely_equal(crops.shape[0], image.shape[0]) && !op.slot(crops.regions).count) {
    short_image =
        op.map(DataType::F32, with(crops.shape, 2, image.shape[2]), [&](const Indices& at) {
          const Crops::Region region = crops.region(at[0]);
          return clamped(filter_differences(
              op, sample_of(region, 1, at), crops,
              [&](const Expr& y) { return level({region.batch, y, at[2], at[3]}); }));
        });
  }
  op.output(DataType::F32, crops.shape, [&](const Indices& at) {
    const Crops::Region region = crops.region(at[0]);
    const AxisSample row = sample_of(region, 1, at);
    const AxisSample column = sample_of(region, 2, at);
    const auto along = [&](const AxisSample& sample, const PixelRule& read) {
      return antialias ? filter(op, sample, crops, read) : interpolate(sample, crops, read);
    };
    const auto read = [&](const Expr& y, const Expr& x) {
      return level({region.batch, y, x, at[3]});
    };
    Expr value;
    if (short_image) {
      value = filter_differences(op, column, crops,
                                 [&](const Expr& x) { return (*short_image)(with(at, 2, x)); });
    } else if (has_levels) {
      // The order of the axes matters here.
      value = along(column, [&](const Expr& x) {
        return clamped(along(row, [&](const Expr& y) { return read(y, x); }));
      });
    } else {
      value = along(row, [&](const Expr& y) {
        return along(column, [&](const Expr& x) { return read(y, x); });
      });
    }
    if (has_levels) value = whole_level(enlarge_as_pillow(op, row, column, crops, read, value));
    return select(region.is_valid & row.inside & column.inside, value, crops.outside);
  });
}

}  // namespace

void add_crop_resize(Operators& table) {
  table.emplace("CropResize", Operator{{2, 3},
                                       {required(at_least("size", 1)),
                                        one_of("method", {"bilinear", "nearest", "bicubic"}),
                                        one_of("sampling", {"tensorflow", "half_pixel", "acl"}),
                                        "extrapolation", "antialias", "whole_levels"},
                                       crop_resize});
}

}  // namespace ocellus
