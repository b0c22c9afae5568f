// Which pixels of a picture each output of a model depends on, along one axis.
//
// It is read from the lowered program's index arithmetic, so it needs to know no operator.
#pragma once

#include "graph/model/graph.h"

namespace ocellus {

/// How an input of the model lies along the picture's rows, or along its columns.
struct PictureAxis {
  size_t axis = 0;
  int64_t pixels = 1;  ///< For each of its elements, as 2 for a plane of chroma.
};

struct ReceptiveField {
  /// A shift of the picture by `pixels` shifts the output by `elements`.
  struct Output {
    std::optional<size_t> axis;  ///< Nothing if none of its axes follows the picture's.
    int64_t pixels = 0;          ///< 0 if no whole numbers say so.
    int64_t elements = 0;
  };

  // The pixels that an output needs before its own, and after them.
  int64_t before = 0;
  int64_t after = 0;
  /// A shift by a multiple of this many pixels changes no value, away from the edges.
  int64_t alignment = 1;
  std::string aligned_by;  ///< The last node that makes that number larger.
  std::vector<Output> outputs;
  int64_t largest_tensor = 0;  ///< In bytes.
  /// What keeps a part of the picture from giving the whole picture's values, with the first such
  /// node's name. The other fields then describe the rest of the model.
  std::string obstacle;
};

/// `pictures` has an entry for each input, which is empty if that is no picture. `length` is the
/// picture's along the axis. Throws if the model does not take these shapes.
ReceptiveField find_receptive_field(const Graph& graph, const std::vector<Shape>& shapes,
                                    const std::vector<std::optional<PictureAxis>>& pictures,
                                    int64_t length);

}  // namespace ocellus
