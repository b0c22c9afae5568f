#pragma once

#include <ocellus/media/result.h>

namespace ocellus::media {

struct DrawOptions {
  std::filesystem::path font;  ///< A TrueType or OpenType file, in place of the built-in font.
};

/// Whether a Painter has anything to draw of this model: it is a detector, a segmenter or MoveNet,
/// or has an output whose name ends in "boxes", "points", "landmarks" or "mask".
bool can_draw(const Model& model);

/// Draws results on their frames. Calls from several threads take turns.
class Painter {
 public:
  explicit Painter(const DrawOptions& options = {});
  Painter(Painter&&) noexcept;
  Painter& operator=(Painter&&) noexcept;
  ~Painter();

  /// A copy of the result's frame, with its boxes, labels, masks, points, tracks, lines, zones and
  /// class map. A YUV frame stays YUV, so that it goes to a video without being converted.
  Frame draw(const Result& result) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ocellus::media
