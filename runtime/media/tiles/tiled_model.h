// A model from picture to picture, as it is run on each tile.
#pragma once

#include <ocellus/import.h>

#include <array>

namespace ocellus::media {

struct TiledModel {
  /// Throws if `whole` takes no picture, or gives something else.
  explicit TiledModel(const Model& whole);

  Model model;  ///< It does not resize its frames.
  /// For each input that is a picture, the axis of its rows. That of its columns is the next.
  std::vector<std::optional<std::size_t>> row_axes;
  /// The first such input, whose elements are what sizes and places are counted in.
  std::size_t first = 0;
  /// The network's height and width, where it has fixed ones.
  std::array<std::optional<std::int64_t>, 2> size;
  /// Whether two neighbouring columns share their chroma in one plane.
  bool has_pairs = false;
};

/// The axis of an output's rows, where it is a picture in the proportions of `height` and `width`.
std::optional<std::size_t> row_axis_of(const Shape& shape, std::int64_t height, std::int64_t width);

/// What to tell a user whose model gives a picture, but shrinks frames of this size first.
std::optional<std::string> shrinking_warning(const Model& model, FrameSize frame);

}  // namespace ocellus::media
