// Takes results that lie in a network's image back to the frame: class maps, and MoveNet's points.
#pragma once

#include <ocellus/media/result.h>

#include <mutex>

#include "graph/model/graph.h"
#include "runtime/media/class_maps/recognition.h"

namespace ocellus::media {

/// The model, with what an OutputReader needs to give its class map, if it surely has one.
Model ready_for_reading(const Model& model);

/// Any thread may use it.
class OutputReader {
 public:
  /// `input` names the one that takes the frames; by default it is the first that can. Tiles are
  /// not fitted to the network, so their outputs span the frame.
  OutputReader(Model model, const std::string& input, bool is_tiled);

  /// Fills `class_map` or `detections`, if the outputs are those of one frame. Without a frame, a
  /// class map keeps its own size.
  void add_to(Result& result) const;

 private:
  /// x0, y0, x1, y1 of the network's image, in the frame's pixels.
  std::array<double, 4> view_of(FrameSize frame) const;
  void add_class_map(Result& result, const MapOutput& map) const;

  Model model_;
  std::optional<MapOutput> map_;
  bool gives_poses_;
  std::optional<Node> fit_box_;
  mutable std::mutex mutex_;
  mutable FrameSize last_size_;
  mutable std::array<double, 4> last_view_{};  ///< For `last_size_`.
};

}  // namespace ocellus::media
