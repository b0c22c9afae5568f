// Where the tiles lie along one axis of a picture.
#pragma once

#include "graph/lower/receptive_field.h"
#include "runtime/media/tiles/tiled_model.h"

namespace ocellus::media {

/// Places and lengths are in pixels of the first picture among the inputs.
struct TileRow {
  int64_t length = 0;  ///< Of the picture.
  int64_t side = 0;    ///< Of every tile. One of a fixed size may reach past the picture's end.
  std::vector<int64_t> starts = {0};
  /// A tile's results count from this far past its start, unless they are blended.
  int64_t margin = 0;
  std::vector<std::optional<PictureAxis>> pictures;  ///< For each input.
  std::vector<ReceptiveField::Output> outputs;       ///< Empty if one tile is the whole picture.
  /// Why the tiles cannot give the whole picture's values, and so are blended.
  std::string obstacle;
};

/// `which` is 0 for the rows, and 1 for the columns. `shapes` are those of the inputs for the whole
/// picture. A `side` of 0 is chosen.
TileRow lay_tiles(const TiledModel& tiled, const std::vector<Shape>& shapes, size_t which,
                  int64_t side);

}  // namespace ocellus::media
