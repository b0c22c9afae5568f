// What a stream keeps from one frame of a source to the next: tracks, counts and the video.
#pragma once

#include <ocellus/media/predictor.h>
#include <ocellus/media/video_writer.h>

#include "runtime/media/output_pictures.h"

namespace ocellus::media {

class Follower {
 public:
  /// `place` is the source's among the stream's. A ManualStream has no `source`.
  Follower(Model model, const StreamOptions& options, const TrackerOptions& tracking, size_t place,
           Source* source);

  /// Adds tracks and counts to the result, and the result to the video.
  void follow(Result& result);
  void finish();

 private:
  Model model_;
  std::vector<Polygon>
      unchecked_;  ///< The lines and zones, until there is a frame to hold them to.
  std::optional<Tracker> tracker_;
  std::vector<LineCounter> lines_;
  std::vector<ZoneCounter> zones_;
  std::unique_ptr<Presenter> presenter_;
  std::optional<VideoWriter> video_;
};

}  // namespace ocellus::media
