// What a detector's file says of it.
#pragma once

#include "graph/import/metadata_text.h"

namespace ocellus {

struct DetectorMetadata {
  explicit DetectorMetadata(const Graph& graph);

  std::string task;  ///< "detect", "pose", "segment" or another. Empty if the file does not say.
  std::vector<std::string> names;
  Shape size;         ///< The height and width that it was exported for, or nothing.
  Shape point_shape;  ///< How many points a box has, and how many fields each; or nothing.
  bool needs_no_suppression;
  RfDetrNotes rf_detr;
};

}  // namespace ocellus
