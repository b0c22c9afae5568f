// WarpAffine.
#include "graph/ops/vision/crops.h"

namespace ocellus {
namespace {

using TapRule = std::function<Expr(const Expr& position)>;

Expr sample_warped(const Expr& position, Extent extent, const Crops& crops, const TapRule& tap) {
  // Further out every tap reads the border, so this changes nothing but keeps the fraction finite.
  // In this order a NaN, which huge terms of opposite signs give, reads the border too.
  const Expr near = min(max(-2, position), extent + 1);
  if (crops.nearest) return tap(apply(Op::Floor, near + 0.5));
  const Expr low = apply(Op::Floor, near);
  return crops.blend(tap(low), tap(low + 1), near - low);
}

void warp_affine(Lowering& op) {
  const Crops crops = crops_of(op, {2, 3}, "matrices");
  const Extent height = crops.image.shape[1];
  const Extent width = crops.image.shape[2];
  const bool replicates = op.node.text("border", "constant") == "replicate";
  op.output(DataType::F32, crops.shape, [&](const Indices& at) {
    const Crops::Region region = crops.region(at[0]);
    const auto source = [&](int first) {
      return region.numbers[first] * cast(at[2], DataType::F32) +
             (region.numbers[first + 1] * cast(at[1], DataType::F32) + region.numbers[first + 2]);
    };
    const Expr value = sample_warped(source(3), height, crops, [&](const Expr& y) {
      return sample_warped(source(0), width, crops, [&](const Expr& x) {
        const Expr pixel = cast(crops.image({region.batch, y, x, at[3]}), DataType::F32);
        return replicates ? pixel
                          : select(within(y, height) & within(x, width), pixel, crops.outside);
      });
    });
    return select(region.is_valid, value, crops.outside);
  });
}

}  // namespace

void add_warp_affine(Operators& table) {
  table.emplace("WarpAffine",
                Operator{{2, 3},
                         {required(at_least("size", 1)), one_of("method", {"bilinear", "nearest"}),
                          one_of("border", {"constant", "replicate"}), "extrapolation"},
                         warp_affine});
}

}  // namespace ocellus
