// Antialiased lines, polygons and discs, which FreeType rasterises.
#pragma once

#include <ocellus/media/result.h>

#include <cmath>

#include "runtime/media/drawing/canvas.h"
#include "runtime/media/drawing/freetype.h"

namespace ocellus::media {

inline bool has_place(const Point& point) {
  return std::isfinite(point.x) && std::isfinite(point.y);
}

/// The part of a polygon that lies in `bounds`. Corners that are not finite are left out.
Polygon visible_part(Polygon polygon, const Rectangle& bounds);

/// The pixel (x, y) is the square from (x, y) to (x + 1, y + 1). Points may lie anywhere, and those
/// that are not finite are left out.
class Shapes {
 public:
  Shapes(FT_Library library, Canvas& canvas) : library_(library), canvas_(canvas) {}

  /// With round joins and ends.
  void stroke(const std::vector<Point>& path, double width, const Colour& colour);
  void outline(Polygon polygon, double width, const Colour& colour);
  /// By the even-odd rule.
  void fill(const Polygon& polygon, const Colour& colour, double opacity = 1);
  void disc(const Point& centre, double radius, const Colour& colour);

 private:
  /// Sizes the outline's arrays, which stay valid until the next call.
  FT_Outline new_outline(size_t points, size_t contours);
  void split_long_edges(FT_Outline& outline);
  void rasterise(FT_Outline& outline, const Colour& colour, double opacity);

  FT_Library library_;
  Canvas& canvas_;
  // The signs of these types differ among FreeType's versions.
  std::vector<FT_Vector> points_;
  std::vector<std::remove_pointer_t<decltype(FT_Outline::tags)>> tags_;
  std::vector<std::remove_pointer_t<decltype(FT_Outline::contours)>> contours_;
  Spans spans_;
};

}  // namespace ocellus::media
