#include "runtime/media/drawing/shapes.h"

#include FT_OUTLINE_H
#include FT_STROKER_H

#include <algorithm>
#include <climits>
#include <functional>

namespace ocellus::media {
namespace {

/// FreeType has room for some 680 partly covered pixels in a row, and counts places in 16 bits, so
/// it is given a strip at a time. The width is even, so that no chroma sample lies in two.
constexpr int kStripWidth = 512;
/// An outline has at most 32,767 points. A round join takes up to a dozen, and clipping adds some.
constexpr size_t kPointsInStroke = 512;
constexpr size_t kPointsInFill = 4096;
/// FreeType multiplies an edge's length in a `long`, which on Windows overflows at 32,768 pixels.
constexpr FT_Pos kLongestEdge = FT_Pos{16'384} * kSubpixels;

/// Cuts a path at one edge of the canvas, by Sutherland and Hodgman's method: what lay beyond the
/// edge then runs along it.
std::vector<Point> cut_at(const std::vector<Point>& path, double Point::* axis, double edge,
                          double outwards) {
  const auto is_kept = [&](const Point& point) { return (point.*axis - edge) * outwards <= 0; };
  std::vector<Point> kept;
  for (size_t i = 0; i < path.size(); ++i) {
    const Point& to = path[i];
    if (i > 0 && is_kept(path[i - 1]) != is_kept(to)) {
      const Point& from = path[i - 1];
      const double part = (edge - from.*axis) / (to.*axis - from.*axis);
      kept.push_back({std::lerp(from.x, to.x, part), std::lerp(from.y, to.y, part)});
      kept.back().*axis = edge;
    }
    if (is_kept(to)) kept.push_back(to);
  }
  return kept;
}

/// The path's finite points, none of them outside `bounds`.
std::vector<Point> confined(std::vector<Point> path, const Rectangle& bounds, bool is_closed) {
  // From here a crossing is still exact to a thousandth of a pixel.
  constexpr double kFarthest = 1e12;
  std::erase_if(path, std::not_fn(has_place));
  for (Point& point : path) {
    const double excess = std::max({std::abs(point.x), std::abs(point.y), kFarthest}) / kFarthest;
    point = {point.x / excess, point.y / excess};
  }
  const auto cut = [&](double Point::* axis, int edge, int outwards) {
    if (is_closed && !path.empty()) path.push_back(path[0]);
    path = cut_at(path, axis, edge, outwards);
  };
  cut(&Point::x, bounds.left, -1);
  cut(&Point::x, bounds.right, 1);
  cut(&Point::y, bounds.top, -1);
  cut(&Point::y, bounds.bottom, 1);
  return path;
}

std::vector<FT_Vector> in_subpixels(const std::vector<Point>& path) {
  std::vector<FT_Vector> vectors;
  for (const Point& point : path)
    vectors.push_back({std::lround(point.x * kSubpixels), std::lround(point.y * kSubpixels)});
  return vectors;
}

struct SpanCollector {
  Spans& spans;
  double opacity;

  static void collect(int y, int count, const FT_Span* found, void* self) {
    const auto& [spans, opacity] = *static_cast<SpanCollector*>(self);
    for (const FT_Span& span : std::span(found, count)) {
      spans.push_back(
          {y, span.x, span.x + span.len, static_cast<int>(std::lrint(span.coverage * opacity))});
    }
  }
};

}  // namespace

Polygon visible_part(Polygon polygon, const Rectangle& bounds) {
  return confined(std::move(polygon), bounds, true);
}

FT_Outline Shapes::new_outline(size_t points, size_t contours) {
  points_.resize(points);
  tags_.assign(points, FT_CURVE_TAG_ON);
  contours_.resize(contours);
  return {0, 0, points_.data(), tags_.data(), contours_.data(), FT_OUTLINE_NONE};
}

void Shapes::split_long_edges(FT_Outline& outline) {
  const auto points = std::exchange(points_, {});
  const auto tags = std::exchange(tags_, {});
  for (size_t first = 0; auto& end : contours_) {
    const size_t last = end;
    for (size_t i = first; i <= last; ++i) {
      const size_t next = i < last ? i + 1 : first;
      const int64_t across = points[next].x - points[i].x;
      const int64_t down = points[next].y - points[i].y;
      // Curves are only the round ends and joins, which are short.
      const int64_t parts = 1 + std::max(std::abs(across), std::abs(down)) / kLongestEdge;
      for (int64_t part = 0; part < parts; ++part) {
        points_.push_back({static_cast<FT_Pos>(points[i].x + across * part / parts),
                           static_cast<FT_Pos>(points[i].y + down * part / parts)});
        tags_.push_back(tags[i]);
      }
    }
    first = last + 1;
    end = static_cast<short>(points_.size() - 1);
  }
  require(points_.size() <= SHRT_MAX, "a shape has too many long edges to be drawn");
  outline.n_points = static_cast<short>(points_.size());
  outline.points = points_.data();
  outline.tags = tags_.data();
}

void Shapes::rasterise(FT_Outline& outline, const Colour& colour, double opacity) {
  FT_BBox box;
  FT_Outline_Get_CBox(&outline, &box);
  const auto pixel = [](FT_Pos at) { return static_cast<int>(at / kSubpixels); };
  Rectangle seen =
      Rectangle{pixel(box.xMin), pixel(box.yMin), pixel(box.xMax) + 1, pixel(box.yMax) + 1}.within(
          canvas_.bounds());
  if (seen.is_empty()) return;
  if (std::max(box.xMax - box.xMin, box.yMax - box.yMin) >= kLongestEdge) split_long_edges(outline);
  seen.left -= seen.left % 2;
  SpanCollector collector{spans_, opacity};
  FT_Raster_Params raster{};
  raster.flags = FT_RASTER_FLAG_AA | FT_RASTER_FLAG_DIRECT | FT_RASTER_FLAG_CLIP;
  raster.gray_spans = SpanCollector::collect;
  raster.user = &collector;
  FT_Outline_Translate(&outline, -FT_Pos{seen.left} * kSubpixels, -FT_Pos{seen.top} * kSubpixels);
  for (int left = seen.left; left < seen.right; left += kStripWidth) {
    raster.clip_box = {0, 0, std::min(kStripWidth, seen.right - left), seen.height()};
    spans_.clear();
    check_freetype(FT_Outline_Render(library_, &outline, &raster));
    canvas_.paint(spans_, colour, left, seen.top);
    FT_Outline_Translate(&outline, -FT_Pos{kStripWidth} * kSubpixels, 0);
  }
}

void Shapes::stroke(const std::vector<Point>& path, double width, const Colour& colour) {
  std::vector<FT_Vector> points =
      in_subpixels(confined(path, canvas_.bounds().grown(static_cast<int>(width) + 2), false));
  FT_Stroker stroker = nullptr;
  check_freetype(FT_Stroker_New(library_, &stroker));
  const std::unique_ptr<FT_StrokerRec_, FreedBy<FT_Stroker_Done>> owner(stroker);
  for (size_t first = 0; first + 1 < points.size(); first += kPointsInStroke) {
    const size_t last = std::min(first + kPointsInStroke, points.size() - 1);
    const auto has_moved = [&](const FT_Vector& point) {
      return point.x != points[first].x || point.y != points[first].y;
    };
    // The stroker cannot end a path that has no length.
    if (std::none_of(&points[first], &points[last] + 1, has_moved)) continue;
    FT_Stroker_Set(stroker, std::lround(width / 2 * kSubpixels), FT_STROKER_LINECAP_ROUND,
                   FT_STROKER_LINEJOIN_ROUND, 0);
    check_freetype(FT_Stroker_BeginSubPath(stroker, &points[first], 1));
    for (size_t i = first + 1; i <= last; ++i)
      check_freetype(FT_Stroker_LineTo(stroker, &points[i]));
    check_freetype(FT_Stroker_EndSubPath(stroker));
    FT_UInt point_count = 0;
    FT_UInt contour_count = 0;
    check_freetype(FT_Stroker_GetCounts(stroker, &point_count, &contour_count));
    FT_Outline outline = new_outline(point_count, contour_count);
    FT_Stroker_Export(stroker, &outline);
    rasterise(outline, colour, 1);
  }
}

void Shapes::outline(Polygon polygon, double width, const Colour& colour) {
  std::erase_if(polygon, std::not_fn(has_place));
  if (!polygon.empty()) polygon.push_back(polygon[0]);
  stroke(polygon, width, colour);
}

void Shapes::fill(const Polygon& polygon, const Colour& colour, double opacity) {
  Polygon fewer;
  for (size_t i = 0; i < polygon.size(); i += 1 + polygon.size() / kPointsInFill)
    fewer.push_back(polygon[i]);
  const std::vector<FT_Vector> corners =
      in_subpixels(visible_part(std::move(fewer), canvas_.bounds()));
  if (corners.size() < 3) return;
  FT_Outline outline = new_outline(corners.size(), 1);
  std::ranges::copy(corners, outline.points);
  outline.n_points = static_cast<short>(corners.size());
  outline.n_contours = 1;
  outline.contours[0] = static_cast<short>(corners.size() - 1);
  outline.flags = FT_OUTLINE_EVEN_ODD_FILL;
  rasterise(outline, colour, opacity);
}

void Shapes::disc(const Point& centre, double radius, const Colour& colour) {
  // A round end on each side of the shortest line.
  stroke({centre, {centre.x + 1.0 / kSubpixels, centre.y}}, 2 * radius, colour);
}

}  // namespace ocellus::media
