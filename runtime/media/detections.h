// A detector's outputs, box by box.
#pragma once

#include <ocellus/media/result.h>

namespace ocellus::media {

/// `outputs` are those of one frame, in the model's order.
std::vector<Detected> list_detections(const Model& detector, const std::vector<Tensor>& outputs);

/// A part of the outermost axis, without a copy.
Tensor rows_of(const Tensor& all, std::int64_t first, std::int64_t end);

}  // namespace ocellus::media
