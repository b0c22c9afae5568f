// What the parts of a result look like. Their sizes grow with the frame.
#pragma once

#include "runtime/media/drawing/captions.h"
#include "runtime/media/drawing/shapes.h"
#include "runtime/media/drawing/skeletons.h"

namespace ocellus::media {

/// Draws one result. Each call paints over the earlier ones.
class Scene {
 public:
  Scene(const Frame& frame, FT_Library library, Typesetter& typesetter);
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;

  /// With a legend in the top left corner.
  void add_class_map(const ClassMap& map);
  void add_zones(const std::vector<ZoneCount>& zones);
  /// Outputs that are no detections: [..., 4], [..., K, 2 or more], and one plane.
  void add_plain_boxes(const Tensor& boxes);
  void add_plain_points(const Tensor& points);
  void add_plain_mask(const Tensor& mask);
  /// The first lies on top.
  void add_detections(const std::vector<Detected>& detections);
  void add_line(const LineCount& count);
  /// A caption's place is taken in the order of the calls, but it is painted last.
  void add_caption(const Detected& found, const std::vector<ZoneCount>& zones);
  Frame finish();

 private:
  /// The pixels around a box whose corners are finite and that reaches into the frame.
  std::optional<Rectangle> pixels_of(const std::array<double, 4>& box) const;
  /// 1, or less for a box that is small beside the frame's captions.
  double scale_for(const Rectangle& box) const;
  int pen_for(const Rectangle& box) const;
  /// The outer edge of the box's outline.
  Rectangle outer_edge(const Rectangle& box) const { return box.grown(pen_for(box) / 2); }

  void add_box(const std::array<double, 4>& box, const Colour& colour);
  void add_mask(const Detected& found);
  void add_outline(const Detected& found);
  void add_key_points(const Detected& found);
  /// `colour` serves where there is no skeleton.
  void add_points(const Polygon& places, const std::optional<Skeleton>& skeleton, double pen,
                  const Colour& colour);
  void add_dot(const Point& place, size_t count, double pen, const Colour& colour);

  Canvas canvas_;
  Shapes shapes_;
  Captions captions_;
  int pen_;        ///< The width of a line.
  int text_size_;  ///< Pixels to the em.
};

}  // namespace ocellus::media
