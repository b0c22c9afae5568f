// A pipeline's results, drawn on its input.
#pragma once

#include <ocellus/session.h>

#include "runtime/import/frames.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {

/// Draws detections, and the outputs whose names end in "boxes", "points", "landmarks" or "mask".
class Painter {
 public:
  /// Throws if the model takes no frame, or has no such output.
  Painter(const Model& model, const SessionOptions& options);

  /// An RGB picture.
  Tensor draw(const std::vector<Input>& inputs, const Result& result);

 private:
  FrameInput frame_;
  Session converter_;  ///< From that frame to RGB.
};

}  // namespace ocellus::cli
