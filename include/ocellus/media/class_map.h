// The results of a semantic segmenter, which gives each pixel a class.
#pragma once

#include <ocellus/media/result.h>

namespace ocellus::media {

/// A model whose first output, of classes or of their scores, is replaced by `class_map`: integers
/// [N, h, w] over the network's image. The device chooses each pixel's class, so the scores are not
/// downloaded. Throws if the output is no such map, or if the model's labels do not fit it.
Model with_class_map(const Model& segmenter);

/// The class of each of the frame's pixels: [H, W], in the type of the map's cells.
Tensor to_frame_size(const ClassMap& map);

/// Writes that as a PNG file whose values are the classes. It has the drawing's colours as its
/// palette; or it has 16 bits of grey, if the cells have.
void write_class_map(const std::filesystem::path& path, const ClassMap& map);

}  // namespace ocellus::media
