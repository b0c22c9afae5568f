// A copy of a frame, into whose own planes colours are blended.
#pragma once

#include <ocellus/media/frame.h>

#include "graph/base/tensors.h"
#include "runtime/media/drawing/colours.h"

namespace ocellus::media {

/// Pixels of one row, of which a shape covers the same part.
struct Span {
  int y = 0;
  int left = 0;
  int right = 0;     ///< Past the last.
  int coverage = 0;  ///< Up to 255.
};

/// The rows ascend, and no pixel is in two spans.
using Spans = std::vector<Span>;

/// Whole pixels. `right` and `bottom` are past the last.
struct Rectangle {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  int width() const { return right - left; }
  int height() const { return bottom - top; }
  bool is_empty() const { return right <= left || bottom <= top; }
  Rectangle grown(int by) const { return {left - by, top - by, right + by, bottom + by}; }
  Rectangle within(const Rectangle& other) const;
};

/// Appends a span for each run of equal coverages, leaving out those of 0.
void append_runs(Spans& spans, int y, int left, std::span<const std::uint8_t> coverages);

/// What falls outside the frame is left out.
class Canvas {
 public:
  /// Grey becomes RGB, and packed YUV becomes I420. The other formats stay.
  explicit Canvas(const Frame& frame);

  const Frame& frame() const { return frame_; }
  const Rectangle& bounds() const { return bounds_; }

  /// Blends `colour` into the spans, which are first moved by `x` and `y`.
  void paint(std::span<const Span> spans, const Colour& colour, int x = 0, int y = 0);
  /// Fills `outer`, but for `hole`, which lies inside it.
  void fill(const Rectangle& outer, const Colour& colour, const Rectangle& hole = {});

 private:
  using Levels = std::array<std::uint8_t, 3>;

  void add_plane(const NewTensor& plane);
  void unpack_yuv(const TensorView& plane);
  /// Blends into `visible_`, in a plane of three channels.
  void paint_packed(const Levels& levels);
  /// `spans` lie in the rows of luma that one row of chroma serves.
  void paint_chroma(std::span<const Span> spans, const Levels& yuv);

  Frame frame_;
  Rectangle bounds_;
  std::vector<std::uint8_t*> planes_;  ///< Dense.
  Spans visible_;
  /// For each chroma sample of a row, the sum of its four pixels' coverages. 0 between calls.
  std::vector<std::uint16_t> sums_;
};

}  // namespace ocellus::media
