// TFLite's nearest resize. LiteRT computes a position in f32, and its rounding decides the pixel.
#include <algorithm>
#include <cmath>

#include "graph/ops/vision/resize.h"

namespace ocellus {
namespace {

Expr source_pixel(Lowering& op, const Extent& input, const Extent& output, const Expr& at) {
  const bool is_aligned = op.node.flag("align_corners");
  const float offset = op.node.flag("half_pixel_centers") ? 0.5F : 0.0F;
  const int64_t ends = is_aligned && output > 1 ? 1 : 0;
  if (is_fixed({input, output})) {
    const float scale =
        static_cast<float>(input.present() - ends) / static_cast<float>(output.present() - ends);
    std::vector<int64_t> pixels(output.present());
    for (size_t i = 0; i < pixels.size(); ++i) {
      const float position = (static_cast<float>(i) + offset) * scale;
      pixels[i] = std::min(static_cast<int64_t>(is_aligned ? std::round(position) : position),
                           input.present() - 1);
    }
    return look_up_pixel(op, pixels, input.pin(), at);
  }
  const auto real = [](const Expr& whole) { return cast(whole, DataType::F32); };
  const Expr position =
      (real(at) + offset) * (real(index(input - ends)) / real(index(output - ends)));
  const Expr below = apply(Op::Floor, position);
  return to_index(is_aligned ? select(position - below < 0.5, below, below + 1) : below,
                  {0, input - 1});
}

void resize_nearest(Lowering& op) {
  const Value x = op.input_of_rank(0, 4);
  const Extents sizes = op.known_sizes(1);
  require(sizes.size() == 2 && x.shape[1] > 0 && x.shape[2] > 0, "cannot resize {} to {}",
          to_string(x.shape), to_string(sizes));
  op.output(x.type, {x.shape[0], sizes[0], sizes[1], x.shape[3]}, [&](Indices at) {
    for (const int axis : {1, 2})
      at[axis] = source_pixel(op, x.shape[axis], sizes[axis - 1], at[axis]);
    return x(at);
  });
}

}  // namespace

void add_resize_nearest(Operators& table) {
  table.emplace("tflite.ResizeNearest",
                Operator{2, {"align_corners", "half_pixel_centers"}, resize_nearest});
}

}  // namespace ocellus
