#include "runtime/media/tiles/tile_row.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/base/fail.h"
#include "runtime/model_access.h"

namespace ocellus::media {
namespace {

constexpr int64_t kUsualSide = 512;
/// No side that is chosen is shorter, whatever memory that takes.
constexpr int64_t kShortestSide = 128;
/// A side that is chosen keeps each tensor of a tile within this.
constexpr double kLargestTensorBytes = 384 << 20;
/// Long enough for any field that a tile could hold, and a multiple of the usual strides.
constexpr int64_t kProbeLength = 3840;
/// What the strides behind an obstacle, which are not followed, are taken to divide.
constexpr int64_t kUnseenStride = 32;

std::vector<std::optional<PictureAxis>> picture_axes(const TiledModel& tiled,
                                                     const std::vector<Shape>& shapes,
                                                     size_t which) {
  const int64_t length = shapes[tiled.first][tiled.row_axes[tiled.first].value() + which];
  std::vector<std::optional<PictureAxis>> axes(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::optional<size_t> rows = tiled.row_axes[i];
    if (!rows) continue;
    const int64_t own = shapes[i][*rows + which];
    const int64_t pixels = own > 0 ? ceil_div(length, own) : 0;
    if (pixels == 0 || ceil_div(length, pixels) != own) {
      fail(ErrorCode::InvalidInput, "inputs '{}' {} and '{}' {} cannot be cut into the same tiles",
           tiled.model.inputs()[tiled.first].name, to_string(shapes[tiled.first]),
           tiled.model.inputs()[i].name, to_string(shapes[i]));
    }
    axes[i] = {*rows + which, pixels};
  }
  return axes;
}

/// Finds the field on a narrow strip, since the whole picture's tensors may pass every limit.
class FieldProbe {
 public:
  FieldProbe(const TiledModel& tiled, const std::vector<Shape>& shapes, size_t which)
      : tiled_(tiled),
        shapes_(shapes),
        along_(picture_axes(tiled, shapes, which)),
        across_(picture_axes(tiled, shapes, 1 - which)),
        fixed_(tiled.size[which]),
        length_(extent_in(along_)),
        // A network may take only multiples of some number, or only the size that it is given.
        widths_(tiled.size[1 - which] ? Shape{*tiled.size[1 - which]}
                                      : Shape{64, 256, 336, extent_in(across_)}) {}

  ReceptiveField find() {
    if (fixed_) return at_first_width(*fixed_);
    // A stride pads a length by its remainder, so the probe's must be the picture's.
    std::optional<ReceptiveField> field;
    try {
      field = at_first_width(kProbeLength + length_ % kProbeLength);
    } catch (const Error&) {
      field.reset();  // The picture's own length shows whether the fault is the model's.
    }
    if (!field || kProbeLength % field->alignment != 0) field = at_first_width(length_);
    if (!field->obstacle.empty()) return *field;
    // A resize to a fixed size looks like a stride at some lengths, but not at the next one too.
    const ReceptiveField next = at(probed_ + field->alignment);
    field->obstacle = next.obstacle;
    if (next.obstacle.empty() && next.alignment != field->alignment)
      field->obstacle = field->aligned_by + " has a stride that depends on the picture's size";
    return *field;
  }

  /// Of the largest tensor, in the last probe.
  double bytes_per_pixel(const ReceptiveField& field) const {
    return static_cast<double>(field.largest_tensor) / static_cast<double>(probed_ * width_);
  }

 private:
  using Axes = std::vector<std::optional<PictureAxis>>;

  int64_t extent_in(const Axes& axes) const {
    return shapes_[tiled_.first][axes[tiled_.first].value().axis];
  }

  ReceptiveField at(int64_t length) {
    std::vector<Shape> shapes = shapes_;
    for (const auto& [axes, extent] : {std::pair(&along_, length), {&across_, width_}}) {
      for (size_t i = 0; i < shapes.size(); ++i) {
        if (const auto& own = (*axes)[i]) shapes[i][own->axis] = ceil_div(extent, own->pixels);
      }
    }
    probed_ = length;
    return find_receptive_field(ModelAccess::graph(tiled_.model), shapes, along_, length);
  }

  ReceptiveField at_first_width(int64_t length) {
    for (size_t i = 0;; ++i) {
      try {
        width_ = widths_[i];
        return at(length);
      } catch (const Error&) {
        if (i + 1 == widths_.size()) throw;
      }
    }
  }

  const TiledModel& tiled_;
  const std::vector<Shape>& shapes_;
  Axes along_;
  Axes across_;
  std::optional<int64_t> fixed_;
  int64_t length_;
  Shape widths_;
  int64_t width_ = 0;
  int64_t probed_ = 0;
};

/// Margins that take a quarter of each side leave over half of the work useful.
int64_t choose_side(int64_t margins, double bytes_per_pixel) {
  const double affordable = std::sqrt(kLargestTensorBytes / std::max(bytes_per_pixel, 1.0));
  return std::min(std::max(kUsualSide, 4 * margins),
                  std::max(static_cast<int64_t>(affordable), kShortestSide));
}

}  // namespace

TileRow lay_tiles(const TiledModel& tiled, const std::vector<Shape>& shapes, size_t which,
                  int64_t side) {
  const int64_t length = shapes[tiled.first][tiled.row_axes[tiled.first].value() + which];
  const std::optional<int64_t> fixed = tiled.size[which];
  TileRow row{.length = length, .side = length, .pictures = picture_axes(tiled, shapes, which)};
  if (fixed ? length == *fixed : length <= (side > 0 ? side : kShortestSide)) return row;

  FieldProbe probe(tiled, shapes, which);
  const ReceptiveField field = probe.find();
  int64_t unit = field.alignment;
  for (const std::optional<PictureAxis>& picture : row.pictures)
    unit = std::lcm(unit, picture ? picture->pixels : 1);
  if (tiled.has_pairs && which == 1) unit = std::lcm(unit, 2);
  if (!field.obstacle.empty() && !fixed) unit = std::lcm(unit, kUnseenStride);
  int64_t whole_elements = 1;
  for (const ReceptiveField::Output& output : field.outputs)
    whole_elements = std::lcm(whole_elements, std::max<int64_t>(output.pixels, 1));
  row.margin = round_up(field.before, whole_elements);
  const int64_t margins = row.margin + field.after;
  if (side == 0) side = choose_side(margins, probe.bytes_per_pixel(field));
  if (!fixed && length <= std::max(side, 3 * unit)) return row;

  // Each tile has the picture's remainder, so that the last one ends where the picture does.
  row.side =
      fixed.value_or(std::max<int64_t>((side - length % unit) / unit, 2) * unit + length % unit);
  row.outputs = field.outputs;
  if (length <= row.side) return row;
  row.obstacle = field.obstacle;
  int64_t step = (row.side - margins) / unit * unit;
  if (row.obstacle.empty() && step * 8 < row.side) {
    row.obstacle = fmt::format(
        "each result depends on {} pixels around it, too many for tiles of {}", margins, row.side);
  }
  if (!row.obstacle.empty()) {
    const int64_t overlap = std::clamp(2 * margins, row.side / 4, row.side / 2);
    step = std::max<int64_t>((row.side - overlap) / unit, 1) * unit;
  }
  const int64_t count = ceil_div(length - row.side, step) + 1;
  if (!fixed) {
    // No larger than that many tiles need to be.
    const int64_t overlap = row.side - step;
    step = round_up(ceil_div(length - overlap, count), unit);
    row.side = step + overlap;
  }
  const int64_t last = round_up(length - row.side, unit);
  while (row.starts.back() < last) row.starts.push_back(std::min(row.starts.back() + step, last));
  return row;
}

}  // namespace ocellus::media
