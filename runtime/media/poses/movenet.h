// MoveNet's outputs, person by person.
#pragma once

#include <ocellus/media/result.h>

namespace ocellus::media {

/// Whether it takes an image, and its first output is real [1, 1, 17, 3] or [1, 6, 56]. No other
/// known network for images has either shape.
bool gives_poses(const Model& model);

/// The best first. `view` is x0, y0, x1, y1 of the network's image, in the frame's pixels.
std::vector<Detected> list_poses(const TensorInfo& info, const Tensor& output,
                                 const std::array<double, 4>& view, FrameSize frame);

}  // namespace ocellus::media
