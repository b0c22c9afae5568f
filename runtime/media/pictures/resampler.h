// What the operator CropResize gives for one box, on one thread of the host. A photo is resized
// where it was decoded, so that a run takes small pictures of one size.
#pragma once

#include <ocellus/import.h>

#include <array>

namespace ocellus::media {

/// CropResize's attributes, with the sampling `half_pixel`.
struct Resampling {
  FrameSize size;
  bool is_cubic = false;
  bool antialias = false;
  bool has_whole_levels = false;
  float extrapolation = 0;
  ChannelOrder order = ChannelOrder::Rgb;  ///< Of the result.
};

class Resampler {
 public:
  /// `view` is y0, x0, y1, x1, as fractions of the frame.
  Resampler(const Resampling& how, FrameSize frame, const std::array<double, 4>& view);

  /// So many columns are not read at either side, and so many rows at the top and at the bottom.
  FrameSize margins() const;
  /// `pixels` is RGB u8 [1, rows, columns, 3], whose rows may be padded: the frame, less equal
  /// parts of its margins at opposite sides. `result` is f32 [height, width, 3].
  void run(const TensorView& pixels, float* result) const;

 private:
  /// The pixels that one output takes along one axis. It has none if it lies outside the frame.
  struct Taps {
    std::int64_t first = 0;
    std::vector<float> weights;
  };
  struct Axis {
    std::int64_t extent = 0;
    std::vector<Taps> outputs;
    std::int64_t first = 0;  ///< Of the pixels that any output takes.
    std::int64_t end = 0;
    bool shrinks = false;
  };

  Axis axis_for(std::int64_t extent, std::int64_t outputs, double from, double to) const;
  /// It takes each of so many pixels as it is.
  static Axis identity(std::int64_t extent);
  /// The vertical filter, and then the horizontal. `corner` is the first pixel that either takes.
  void blend(const Axis& rows, const Axis& columns, const std::uint8_t* corner, std::int64_t stride,
             ChannelOrder order, float* result) const;

  Resampling how_;
  Axis rows_;
  Axis columns_;
};

}  // namespace ocellus::media
