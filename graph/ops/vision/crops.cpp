#include "graph/ops/vision/crops.h"
#include <cmath>

#include "graph/ops/vision/geometry.h"

namespace ocellus {

Crops::Region Crops::region(const Expr& crop) const {
  const Expr batch = batch_index ? (*batch_index)({crop}) : index(0);
  Region result{{}, batch, (batch >= 0) & (batch < image.shape[0])};
  // crops_of() has guarded it.
  const Shape own = present(slice(regions.shape, 1));
  for (int64_t i = 0; i < element_count(own); ++i) {
    result.numbers.push_back(regions(concatenate({crop}, unflatten(index(i), own))));
    result.is_valid =
        result.is_valid & (apply(Op::Abs, result.numbers.back()) < highest(DataType::F32));
  }
  return result;
}

Expr Crops::blend(const Expr& first, const Expr& second, const Expr& fraction) const {
  const Expr mixed = first + (second - first) * fraction;
  if (is_finite() && std::isfinite(outside->real)) return mixed;
  // A tap of no weight must not spread an infinity or a NaN.
  return select(equal(fraction, 0), first, mixed);
}

Crops crops_of(const Lowering& op, const Extents& region, std::string_view regions_name) {
  const Value image = op.input_of_rank(0, 4);
  const Value regions = op.input_of_rank(1, 1, true);
  require(size_of(image.type) <= 4 && image.type != DataType::Bool,
          "the image is {}, but must be f16, f32 or an integer of up to 32 bits",
          name_of(image.type));
  require(image.shape[1] > 0 && image.shape[2] > 0, "the image {} has no pixels",
          to_string(image.shape));
  require(regions.type == DataType::F32 && slice(regions.shape, 1) == region,
          "{} must be f32 [B, {}, not {} {}", regions_name, to_string(region).substr(1),
          name_of(regions.type), to_string(regions.shape));
  const Extent count = regions.shape[0];
  if (const Operand batch = op.operand(2)) {
    require(is_signed_integer(batch->type) && batch->shape == Extents{count},
            "the batch index must be i32 [{}], not {} {}", count, name_of(batch->type),
            to_string(batch->shape));
  }
  const Shape size = height_and_width(op.node);
  return {image,
          regions,
          op.operand(2),
          {count, size[0], size[1], image.shape[3]},
          number(DataType::F32, op.node.real("extrapolation", 0.0F)),
          op.node.text("method", "bilinear") == "nearest",
          op.node.text("method", "bilinear") == "bicubic"};
}

}  // namespace ocellus
