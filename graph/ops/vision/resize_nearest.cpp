// TFLite's nearest resize. LiteRT computes a position in f32, and its rounding decides the pixel.
#include "graph/ops/vision/resize.h"

namespace ocellus {
namespace {

AxisRule source_pixels(Lowering& op, const Extent& input, const Extent& output) {
  const bool is_aligned = op.node.flag("align_corners");
  const double offset = op.node.flag("half_pixel_centers") ? 0.5 : 0;
  const auto real = [](const Expr& whole) { return cast(whole, DataType::F32); };
  const Expr ends = select(boolean(is_aligned) & (index(output) > 1), index(1), index(0));
  const Expr scale = real(input - ends) / real(output - ends);
  const Bounds bounds = {0, input - 1};
  AxisRule pixel = [=](const Expr& at) {
    const Expr position = (real(at) + offset) * scale;
    const Expr below = apply(Op::Floor, position);
    return to_index(is_aligned ? select(position - below < 0.5, below, below + 1) : below, bounds);
  };
  return is_fixed({input, output}) && output > 0 ? tabulate_pixels(op, output, bounds, pixel)
                                                 : pixel;
}

void resize_nearest(Lowering& op) {
  const Value x = op.input_of_rank(0, 4);
  const Extents sizes = op.known_sizes(1);
  require(sizes.size() == 2 && x.shape[1] > 0 && x.shape[2] > 0, "cannot resize {} to {}",
          to_string(x.shape), to_string(sizes));
  const AxisRule row = source_pixels(op, x.shape[1], sizes[0]);
  const AxisRule column = source_pixels(op, x.shape[2], sizes[1]);
  op.output(x.type, {x.shape[0], sizes[0], sizes[1], x.shape[3]},
            [&](const Indices& at) { return x({at[0], row(at[1]), column(at[2]), at[3]}); });
}

}  // namespace

void add_resize_nearest(Operators& table) {
  table.emplace("tflite.ResizeNearest",
                sized_by({1}, {2, {"align_corners", "half_pixel_centers"}, resize_nearest}));
}

}  // namespace ocellus
