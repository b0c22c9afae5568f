// The grids of a YOLO's head, which has a candidate for each of their cells.
#pragma once

#include "graph/base/tensors.h"

namespace ocellus {

inline int64_t count_cells(const Shape& size, const Shape& strides = {8, 16, 32}) {
  int64_t cells = 0;
  for (const int64_t stride : strides)
    cells += ceil_div(size[0], stride) * ceil_div(size[1], stride);
  return cells;
}

/// Those of the grids that have so many cells. None if no known network has.
inline Shape strides_for(const Shape& size, int64_t cells) {
  for (const Shape& strides : {Shape{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}) {
    if (count_cells(size, strides) == cells) return strides;
  }
  return {};
}

}  // namespace ocellus
