// What the operators on boxes, points and crops share.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// The attribute `size`: a height and a width.
inline Shape height_and_width(const Node& node, const std::optional<Shape>& usual = {}) {
  Shape size = node.integers("size", usual);
  require(size.size() == 2, "'size' must be [height, width]");
  return size;
}

/// One of a height and a width, as f32. `axis` is an index: 0 for y, and 1 for x.
inline Expr pick_side(const Extents& sides, const Expr& axis) {
  return select(equal(axis, 0), cast(index(sides[0]), DataType::F32),
                cast(index(sides[1]), DataType::F32));
}

/// False for points. Throws if `x` holds neither.
inline bool holds_boxes(const Value& x) {
  const bool are_boxes = x.rank() == 2 && x.shape[1] == 4;
  require(x.type == DataType::F32 && (are_boxes || (x.rank() == 3 && x.shape[2] >= 2)),
          "it takes f32 boxes [N, 4] or points [N, K, 2 or more], not {} {}", name_of(x.type),
          to_string(x.shape));
  return are_boxes;
}

}  // namespace ocellus
