#pragma once

#include <array>

#include "graph/primitives/expr.h"

namespace ocellus {

/// y0, x0, y1, x1, as fractions of the frame. Each is a *side*.
struct FrameBox : std::array<Expr, 4> {
  template <class Side>
  static FrameBox of(const Side& side) {
    return {{side(0), side(1), side(2), side(3)}};
  }
  Expr length(int axis) const { return max((*this)[axis + 2] - (*this)[axis], 0); }
  Expr area() const { return length(0) * length(1); }
  FrameBox inside(const FrameBox& other) const {
    return of([&](int side) {
      return side < 2 ? max((*this)[side], other[side]) : min((*this)[side], other[side]);
    });
  }
  /// How far this side lies inside that of `outer`.
  Expr inset(const FrameBox& outer, int side) const {
    return side < 2 ? (*this)[side] - outer[side] : outer[side] - (*this)[side];
  }
  Expr pick(const Expr& side) const {
    return select(side < 2, select(equal(side, 0), (*this)[0], (*this)[1]),
                  select(equal(side, 2), (*this)[2], (*this)[3]));
  }
};

inline Expr share_of(const Expr& part, const Expr& whole) { return part / max(whole, 1e-30); }

inline Expr frame_iou(const FrameBox& a, const FrameBox& b) {
  const Expr common = a.inside(b).area();
  return share_of(common, a.area() + b.area() - common);
}

}  // namespace ocellus
