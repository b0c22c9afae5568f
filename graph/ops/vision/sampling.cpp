// Operators that read an image at positions computed from another tensor.
#include "graph/ops/checks.h"
#include "graph/ops/nn/windows.h"

namespace ocellus {
namespace {

enum class Filter : std::uint8_t { Nearest, Linear, Cubic };
enum class Outside : std::uint8_t { Zero, Edge, Mirror };

/// In a grid's coordinates: more than two pixels outside any image.
constexpr double kFarOutside = 8;

struct Sampler {
  Filter filter = Filter::Linear;
  Outside outside = Outside::Zero;
  bool aligns_corners = false;  ///< Whether the mirror stands on the edge pixels, or beyond them.

  Expr bring_inside(const Expr& position, const Extent& extent) const {
    if (outside != Outside::Mirror || extent.is(1)) return clamp(position, 0, extent - 1);
    const double low = aligns_corners ? 0 : -0.5;
    const Extent period = aligns_corners ? max(2 * (extent - 1), 1) : 2 * extent;
    const Expr folded = apply(Op::Abs, position - low) % period;
    return clamp(min(folded, period - folded) + low, 0, extent - 1);
  }

  /// A position with the same value, and small enough for a float to tell its taps apart.
  Expr bring_near(const Expr& position, const Extent& extent) const {
    if (filter != Filter::Cubic) return bring_inside(position, extent);
    // Two pixels out, all four taps read the edge.
    return outside == Outside::Edge ? clamp(position, -2, extent + 1) : position;
  }

  /// A grid's coordinate, in which the image runs from -1 to 1, brought into the first period of
  /// the mirror. One that names no pixel reads the low edge, as in ONNX Runtime.
  Expr tame(Expr coordinate) const {
    if (outside == Outside::Zero) return coordinate;
    if (outside == Outside::Mirror) coordinate = coordinate % 4;
    // An infinity times the 0 of an axis of one pixel would be NaN.
    if (outside == Outside::Edge) coordinate = clamp(coordinate, -kFarOutside, kFarOutside);
    return select(is_nan(coordinate), like(coordinate, -1), coordinate);
  }

  Expr weight(const Expr& distance) const {
    constexpr double kA = -0.75;
    const Expr d = apply(Op::Abs, distance);
    if (filter == Filter::Linear) return 1 - d;
    return select(d <= 1, (d * (kA + 2) - (kA + 3)) * d * d + 1,
                  ((d - 5) * d + 8) * d * kA - 4 * kA);
  }

  /// `x` at `leading` indices and then real `positions`, with its taps combined by `fold`.
  Expr sample(Lowering& op, const Value& x, const Indices& leading, Indices positions,
              Op fold = Op::Add) const {
    const int64_t taps = filter == Filter::Nearest ? 1 : (filter == Filter::Linear ? 2 : 4);
    for (size_t axis = 0; outside != Outside::Zero && axis < positions.size(); ++axis)
      positions[axis] = bring_near(positions[axis], x.shape[leading.size() + axis]);
    return op.reduce_nested(fold, Extents(positions.size(), taps), [&](const Indices& tap) {
      Indices at = leading;
      Expr inside = boolean(true);
      Expr product = like(positions[0], 1);
      for (size_t axis = 0; axis < positions.size(); ++axis) {
        const Extent extent = x.shape[at.size()];
        const Expr& position = positions[axis];
        Expr pixel = apply(Op::Rint, position);
        if (filter != Filter::Nearest) {
          pixel = apply(Op::Floor, position) + cast(tap[axis] - (taps / 2 - 1), position->type);
          product = product * weight(pixel - position);
        }
        if (outside == Outside::Zero) inside = inside & (pixel >= 0) & (pixel <= extent - 1);
        at.push_back(to_index(outside == Outside::Mirror ? bring_inside(pixel, extent) : pixel,
                              {0, max(extent - 1, 0)}));
      }
      return select(inside, cast(x(at), product->type) * product, like(product, 0));
    });
  }
};

void grid_sample(Lowering& op) {
  const Value x = op.input_of_rank(0, 3, true);
  const Value grid = op.input_of_rank(1, x.rank());
  const int rank = x.rank() - 2;
  require(grid.shape[0] == x.shape[0] && grid.shape.back() == rank, "grid {} does not fit {}",
          to_string(grid.shape), to_string(x.shape));
  const std::string mode = op.node.text("mode", "linear");
  const std::string padding = op.node.text("padding_mode", "zeros");
  const Sampler sampler{
      mode == "nearest" ? Filter::Nearest
                        : (mode.ends_with("cubic") ? Filter::Cubic : Filter::Linear),
      padding == "zeros" ? Outside::Zero : (padding == "border" ? Outside::Edge : Outside::Mirror),
      op.node.flag("align_corners")};
  op.output(x.type, concatenate(slice(x.shape, 0, 2), slice(grid.shape, 1, rank + 1)),
            [&](const Indices& at) {
              Indices positions;
              for (int axis = 0; axis < rank; ++axis) {
                const Indices point =
                    concatenate(concatenate({at[0]}, slice(at, 2)), {index(rank - 1 - axis)});
                const Expr unit = sampler.tame(grid(point)) + 1;
                const Extent extent = x.shape[axis + 2];
                positions.push_back(sampler.aligns_corners ? unit / 2 * (extent - 1)
                                                           : (unit * extent - 1) / 2);
              }
              return cast(sampler.sample(op, x, slice(at, 0, 2), positions), x.type);
            });
}

void affine_grid(Lowering& op) {
  const Value theta = op.input_of_rank(0, 3);
  const Extents size = op.known_sizes(1);
  const int64_t rank = std::ssize(size) - 2;
  require(rank > 0 && theta.shape == Extents{size[0], rank, rank + 1},
          "matrices {} do not fit size {}", to_string(theta.shape), to_string(size));
  op.output(theta.type, concatenate(concatenate({size[0]}, slice(size, 2)), {rank}),
            [&](const Indices& at) {
              Expr sum = theta({at[0], at.back(), index(rank)});
              for (int64_t axis = 0; axis < rank; ++axis) {
                const Extent& extent = size[axis + 2];
                const Expr unit = op.node.flag("align_corners")
                                      ? cast(at[axis + 1] * 2, theta.type) / max(extent - 1, 1)
                                      : cast(at[axis + 1] * 2 + 1, theta.type) / extent;
                sum = sum + theta({at[0], at.back(), index(rank - 1 - axis)}) * (unit - 1);
              }
              return sum;
            });
}

/// Bounds the samples along one side of a bin, for boxes far larger than the image.
constexpr int64_t kMaxBinSamples = 4096;

void roi_align(Lowering& op) {
  const Value x = op.input_of_rank(0, 4);
  const Value boxes = op.input_of_rank(1, 2);
  require(boxes.shape[1] == 4 && op.input(2).size() == boxes.shape[0],
          "boxes {} and their batch indices do not match", to_string(boxes.shape));
  const Extents bins = {op.node.integer("output_height", 1), op.node.integer("output_width", 1)};
  const int64_t ratio = op.node.integer("sampling_ratio", 0);
  const bool half_pixel = op.node.text("coordinate_transformation_mode",
                                       op.node.opset < 16 ? "" : "half_pixel") == "half_pixel";
  const Op fold = op.node.text("mode", "avg") == "max" ? Op::Max : Op::Add;
  check_within(op, op.input(2), {0, x.shape[0] - 1}, "a batch index");
  op.output(x.type, {boxes.shape[0], x.shape[1], bins[0], bins[1]}, [&](const Indices& at) {
    Indices starts;
    Indices sizes;
    Indices counts;
    for (int axis = 0; axis < 2; ++axis) {
      const auto corner = [&](int first) {
        return boxes({at[0], index(first + 1 - axis)}) * op.node.real("spatial_scale", 1.0F) -
               (half_pixel ? 0.5 : 0);
      };
      sizes.push_back((half_pixel ? corner(2) - corner(0) : max(corner(2) - corner(0), 1)) /
                      bins[axis]);
      starts.push_back(corner(0) + cast(at[axis + 2], boxes.type) * sizes[axis]);
      counts.push_back(ratio > 0 ? index(ratio)
                                 : to_index(apply(Op::Ceil, sizes[axis]), {0, kMaxBinSamples}));
    }
    const Expr image = position_in(op.input(2).flat(at[0]), x.shape[0]);
    const Expr total = op.reduce_up_to(fold, counts[0], [&](const Expr& row) {
      return op.reduce_up_to(fold, counts[1], [&](const Expr& column) {
        Indices positions = {row, column};
        Expr near = boolean(true);
        for (int axis = 0; axis < 2; ++axis) {
          positions[axis] = starts[axis] + (cast(positions[axis], boxes.type) + 0.5) * sizes[axis] /
                                               cast(counts[axis], boxes.type);
          near = near & (positions[axis] >= -1) & (positions[axis] <= x.shape[axis + 2]);
        }
        const Expr value =
            Sampler{Filter::Linear, Outside::Edge}.sample(op, x, {image, at[1]}, positions, fold);
        return select(near, value, like(value, 0));
      });
    });
    const Expr samples = counts[0] * counts[1];
    return select(samples > 0, fold == Op::Max ? total : total / cast(max(samples, 1), total->type),
                  like(total, 0));
  });
}

void max_roi_pool(Lowering& op) {
  const Value x = op.input_of_rank(0, 4);
  const Value boxes = op.input_of_rank(1, 2);
  const Shape bins = spatial_attribute(op.node, "pooled_shape", 2, 1);
  require(boxes.shape[1] == 5, "boxes must be [count, 5], not {}", to_string(boxes.shape));
  const Value images = op.map(boxes.type, {boxes.shape[0]},
                              [&](const Indices& at) { return boxes({at[0], index(0)}); });
  check_within(op, images, {0, x.shape[0] - 1}, "a batch index");
  op.output(x.type, {boxes.shape[0], x.shape[1], bins[0], bins[1]}, [&](const Indices& at) {
    Indices starts;
    Indices counts;
    for (int axis = 0; axis < 2; ++axis) {
      const auto corner = [&](int first) {
        const Expr scaled =
            boxes({at[0], index(first + 2 - axis)}) * op.node.real("spatial_scale", 1.0F);
        return select(scaled < 0, apply(Op::Ceil, scaled - 0.5), apply(Op::Floor, scaled + 0.5));
      };
      const Expr size = max(corner(2) - corner(0) + 1, 1) / bins[axis];
      const auto edge = [&](Op rounding, int bin) {
        return to_index(apply(rounding, cast(at[axis + 2] + bin, boxes.type) * size) + corner(0),
                        {0, x.shape[axis + 2]});
      };
      starts.push_back(edge(Op::Floor, 0));
      counts.push_back(max(edge(Op::Ceil, 1) - starts[axis], 0));
    }
    const Expr image = to_index(boxes({at[0], index(0)}), {0, x.shape[0]});
    const Expr largest = op.reduce_up_to(Op::Max, counts[0], [&](const Expr& row) {
      return op.reduce_up_to(Op::Max, counts[1], [&](const Expr& column) {
        return x({image, at[1], starts[0] + row, starts[1] + column});
      });
    });
    return select((counts[0] > 0) & (counts[1] > 0), largest, like(largest, 0));
  });
}

/// The shifted taps are sampled into channels, which leaves a pointwise convolution.
void deformable_convolution(Lowering& op) {
  const Value x = op.input_of_rank(0, 3, true);
  const Value weights = op.input_of_rank(1, x.rank());
  const Value offsets = op.input_of_rank(2, x.rank());
  const Shape kernel = pin(slice(weights.shape, 2));  // A window has a fixed number of taps.
  const auto windows = make_windows(op.node, slice(x.shape, 2), kernel);
  const int64_t taps = element_count(kernel);
  const int64_t rank = std::ssize(kernel);
  const int64_t groups = op.node.integer("offset_group", 1);
  Extents shape = {x.shape[0], groups * taps * rank};
  for (const Window& window : windows) shape.push_back(window.output);
  require(offsets.shape == shape && x.shape[1] % groups == 0,
          "the offsets have shape {}, but need {}", to_string(offsets.shape), to_string(shape));
  const Value columns = op.map(x.type, with(shape, 1, x.shape[1] * taps), [&](const Indices& at) {
    const Expr channel = at[1] / taps;
    const Expr shift = channel / (x.shape[1] / groups) * taps + at[1] % taps;
    const Indices tap = unflatten(at[1] % taps, kernel);
    Indices positions;
    for (int64_t axis = 0; axis < rank; ++axis) {
      positions.push_back(cast(windows[axis].source(at[axis + 2], tap[axis]), x.type) +
                          offsets(with(at, 1, shift * rank + axis)));
    }
    const Expr value = Sampler{}.sample(op, x, {at[0], channel}, positions);
    return op.has_input(4) ? value * op.input(4)(with(at, 1, shift)) : value;
  });
  const Value flat = op.reshape(
      weights, concatenate({weights.shape[0], weights.shape[1] * taps}, Extents(rank, 1)));
  op.set_output(0, op.call("Conv", {columns, flat, op.operand(3)}, op.attributes({"group"})));
}

/// MediaPipe's: an NHWC image at the pixel positions (x, y) that a second tensor holds.
void resample(Lowering& op) {
  const Value x = op.call("Transpose", {op.input_of_rank(0, 4)}, {{"perm", Shape{0, 3, 1, 2}}});
  const Value warp = op.input_of_rank(1, 4);
  op.output(x.type, with(warp.shape, 3, x.shape[1]), [&](const Indices& at) {
    return Sampler{}.sample(op, x, {at[0], at[3]},
                            {warp(with(at, 3, index(1))), warp(with(at, 3, index(0)))});
  });
}

}  // namespace

void add_sampling(Operators& table) {
  table.insert({
      {"GridSample",
       {2,
        {"align_corners", one_of("mode", {"nearest", "linear", "bilinear", "cubic", "bicubic"}),
         one_of("padding_mode", {"zeros", "border", "reflection"})},
        grid_sample}},
      {"AffineGrid", sized_by({1}, {2, {"align_corners"}, affine_grid})},
      {"RoiAlign",
       {3,
        {one_of("mode", {"avg", "max"}),
         one_of("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}),
         at_least("output_height", 1), at_least("output_width", 1), at_least("sampling_ratio", -1),
         "spatial_scale"},
        roi_align}},
      {"MaxRoiPool", {2, {required(at_least("pooled_shape", 1)), "spatial_scale"}, max_roi_pool}},
      {"DeformConv",
       {{3, 5}, window_attributes({"group", at_least("offset_group", 1)}), deformable_convolution}},
      {"tflite.Resampler", {2, {}, resample}},
  });
}

}  // namespace ocellus
