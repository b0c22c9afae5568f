// Rectangles, lines, masks and text on an RGB picture. What falls outside it is left out.
#pragma once

#include <array>

#include "graph/base/tensors.h"

namespace ocellus::cli {

using Colour = std::array<double, 3>;

struct Canvas {
  std::uint8_t* pixels;
  int64_t height;
  int64_t width;

  /// Half the width of a line, for a picture of this size.
  double pen() const;
  /// Fills the rectangle between two corners, widened by `reach` all round.
  void fill(double x0, double y0, double x1, double y1, double reach, const Colour& colour) const;
  /// `box` is x0, y0, x1, y1.
  void outline(const double* box, const Colour& colour) const;
  void line(double x0, double y0, double x1, double y1, const Colour& colour) const;
  /// Stretches a plane of levels from 0 to 255 over the picture.
  void tint(const std::uint8_t* levels, int64_t rows, int64_t columns, const Colour& colour) const;
  /// On a patch of `colour`, above x, y if there is room. The font has only ASCII.
  void caption(const std::string& text, double x, double y, const Colour& colour) const;
};

}  // namespace ocellus::cli
