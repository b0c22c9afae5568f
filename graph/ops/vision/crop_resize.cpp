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
  Expr step;  ///< Between outputs; `half_pixel` alone.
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

/// A triangle as wide as the shrink factor, with its weights normalised inside the image.
Expr filter(Lowering& op, const AxisSample& sample, const PixelRule& read) {
  const Expr radius = max(apply(Op::Abs, sample.step), 1);
  const Expr first = max(apply(Op::Ceil, sample.position - radius), 0);
  const Expr last = min(floor_of(sample.position + radius), sample.extent - 1);
  const Expr count = to_index(last - first + 1, {0, sample.extent});
  const auto weight = [&](const Expr& step) {
    return max(1 - apply(Op::Abs, first + cast(step, DataType::F32) - sample.position) / radius, 0);
  };
  const Expr sum = op.reduce_up_to(Op::Add, count, [&](const Expr& step) {
    return weight(step) * read(sample.pixel(first) + step);
  });
  return sum / op.reduce_up_to(Op::Add, count, weight);
}

void crop_resize(Lowering& op) {
  const Crops crops = crops_of(op, {4}, "boxes");
  const Value& image = crops.image;
  const std::string sampling = op.node.text("sampling", "tensorflow");
  const bool antialias = op.node.flag("antialias");
  require(!antialias || (sampling == "half_pixel" && !crops.nearest),
          "'antialias' needs sampling 'half_pixel' and method 'bilinear'");
  op.output(DataType::F32, crops.shape, [&](const Indices& at) {
    const Crops::Region region = crops.region(at[0]);
    const std::vector<Expr>& box = region.numbers;
    const AxisSample row =
        sample_axis(sampling, box[0], box[2], image.shape[1], crops.shape[1], at[1]);
    const AxisSample column =
        sample_axis(sampling, box[1], box[3], image.shape[2], crops.shape[2], at[2]);
    const auto along = [&](const AxisSample& sample, const PixelRule& read) {
      return antialias ? filter(op, sample, read) : interpolate(sample, crops, read);
    };
    const Expr value = along(row, [&](const Expr& y) {
      return along(column, [&](const Expr& x) {
        return cast(image({region.batch, y, x, at[3]}), DataType::F32);
      });
    });
    return select(region.is_valid & row.inside & column.inside, value, crops.outside);
  });
}

}  // namespace

void add_crop_resize(Operators& table) {
  table.emplace("CropResize",
                Operator{{2, 3},
                         {required(at_least("size", 1)), one_of("method", {"bilinear", "nearest"}),
                          one_of("sampling", {"tensorflow", "half_pixel", "acl"}), "extrapolation",
                          "antialias"},
                         crop_resize});
}

}  // namespace ocellus
