#include "runtime/media/follower.h"

#include "runtime/media/results.h"

namespace ocellus::media {

Follower::Follower(Model model, const StreamOptions& options, const TrackerOptions& tracking,
                   size_t place, Source* source)
    : model_(std::move(model)) {
  if (options.tracks()) tracker_.emplace(tracking);
  for (const Line& line : options.lines) lines_.emplace_back(line, tracking);
  for (const Polygon& zone : options.zones) zones_.emplace_back(zone, tracking);
  if (options.videos.empty() || options.videos[place].empty()) return;
  presenter_ = std::make_unique<Presenter>(model_, options.drawing);
  const std::filesystem::path& path = options.videos[place];
  video_ = source != nullptr ? VideoWriter(path, *source) : VideoWriter(path);
}

void Follower::follow(Result& result) {
  if (tracker_) {
    std::vector<Detected>& detections = result.detections.value();
    const double time = result.frame.time;
    tracker_->update(detections, time);
    keep_tracked(model_, result);
    for (LineCounter& line : lines_) result.lines.push_back(line.update(detections, time));
    for (ZoneCounter& zone : zones_) result.zones.push_back(zone.update(detections, time));
  }
  if (video_) video_->write(presenter_->show(result));
}

void Follower::finish() {
  if (std::optional<VideoWriter> video = std::exchange(video_, std::nullopt)) video->finish();
}

}  // namespace ocellus::media
