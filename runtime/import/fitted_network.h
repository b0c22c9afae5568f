// A model cut behind the resizing of its frames, so that frames of any sizes can share a run.
#pragma once

#include "runtime/import/frames.h"

namespace ocellus {

struct FittedNetwork {
  Model model;        ///< Its outputs have a row for each picture.
  std::string input;  ///< f32 [N, height, width, 3]: what `resizing` would give.
  Node fit_box;
  Node resizing;  ///< A CropResize that samples at half pixels, and not the nearest one.
  ChannelOrder order = ChannelOrder::Rgb;
};

/// Nothing if the model reads the frame or its view again, as a detector does; if it keeps state;
/// or if data decides its shapes or its branches.
std::optional<FittedNetwork> split_at_fitting(const Model& model, const FrameInput& frame);

/// The node's y0, x0, y1, x1 for a frame of this size.
std::array<double, 4> view_of_frame(const Node& fit_box, FrameSize frame);

}  // namespace ocellus
