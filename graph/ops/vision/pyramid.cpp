#include <cmath>

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

Extent level_extent(Extent extent, int level, bool orb) {
  const int steps_in_octave = orb ? 4 : 1;
  for (int octave = 0; octave < level / steps_in_octave; ++octave) extent = ceil_div(extent, 2);
  if (level % steps_in_octave == 0) return extent;
  const double factor = std::exp2(-(level % steps_in_octave) / 4.0);
  return extent_from(apply(Op::Ceil, cast(index(extent), DataType::F64) * factor));
}

Border border_of(const Node& node, bool opencv) {
  const std::string name = node.text("border", opencv ? "reflect101" : "replicate");
  if (name == "constant") return Border::Constant;
  return name == "replicate" ? Border::Replicate : Border::Reflect101;
}

void gaussian_pyramid(Lowering& op) {
  const Value image = op.input_of_rank(0, 4);
  require(image.type == DataType::U8 || image.type == DataType::F32,
          "the image is {}, but must be u8 or f32", name_of(image.type));
  const bool opencv = op.node.text("convention", "acl") == "opencv";
  const bool orb = op.node.text("scale", "half") == "orb";
  require(!(opencv && orb), "convention 'opencv' needs scale 'half'");
  const float border_value = op.node.real("border_value", 0.0F);
  require(image.type != DataType::U8 || (border_value >= 0 && border_value <= 255 &&
                                         border_value == std::floor(border_value)),
          "'border_value' is {}, which a u8 image cannot hold", border_value);

  Value previous = image;
  op.set_output(0, image);
  for (int level = 1; level < std::ssize(op.node.outputs); ++level) {
    const Extents shape = as_dimensions({image.shape[0], level_extent(image.shape[1], level, orb),
                                         level_extent(image.shape[2], level, orb), image.shape[3]});
    const Value next = op.declare(image.type, shape);
    op.add({PyramidLevel{previous.id, opencv, border_of(op.node, opencv), border_value}, next.id,
            shape, variables_for(shape)});
    op.set_output(level, next);
    previous = next;
  }
}

}  // namespace

void add_pyramid(Operators& table) {
  table.emplace(
      "GaussianPyramid",
      Operator{1,
               {one_of("convention", {"acl", "opencv"}), one_of("scale", {"half", "orb"}),
                one_of("border", {"replicate", "reflect101", "constant"}), "border_value"},
               gaussian_pyramid,
               {1, Arity::kAny}});
}

}  // namespace ocellus
