// Text on patches of colour, which stay inside the picture and avoid each other.
#pragma once

#include "runtime/media/drawing/text.h"

namespace ocellus::media {

/// One row of a caption: "#12", "person" and "0.87". Each part is set by itself, so that a name
/// that runs from right to left does not move the numbers. Only the name is ever cut.
struct CaptionRow {
  std::string before;
  std::string name;
  std::string after;
  Colour colour;
};

class Captions {
 public:
  Captions(Typesetter& typesetter, Canvas& canvas) : typesetter_(typesetter), canvas_(canvas) {}

  /// Above the box's left corner, or else inside it or below it: the first place that is in the
  /// picture and free. `size` is the pixels to the em.
  void add_to_box(const std::vector<CaptionRow>& rows, int size, const Rectangle& box);
  /// Beside the point (x, y), in the direction of the unit vector (dx, dy).
  void add_beside(const CaptionRow& row, int size, double x, double y, double dx, double dy);
  /// Those that were added first lie on top.
  void paint();

 private:
  struct Patch {
    std::vector<std::shared_ptr<const RenderedText>> parts;
    Colour colour;
    int gap = 0;  ///< Before, between and after the parts.
    int width = 0;
    int ascent = 0;
    int descent = 0;
    int left = 0;
    int top = 0;
  };

  Patch set_row(const CaptionRow& row, int size);
  Rectangle moved_inside(int left, int top, int width, int height) const;

  Typesetter& typesetter_;
  Canvas& canvas_;
  std::vector<Patch> patches_;
  /// Only captions that found a free place are here, so the picture's area bounds their number.
  std::vector<Rectangle> taken_;
};

}  // namespace ocellus::media
