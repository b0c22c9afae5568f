#include "runtime/media/follower.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/results.h"

namespace ocellus::media {
namespace {

bool is_in_fractions(const Polygon& points) {
  return std::ranges::all_of(points, [](const Point& point) {
    return std::max(std::abs(point.x), std::abs(point.y)) <= 1;
  });
}

bool is_beside(const Polygon& points, FrameSize frame) {
  const auto misses = [&](double Point::* axis, int64_t side) {
    const auto [low, high] = std::ranges::minmax(points, {}, axis);
    return high.*axis < 0 || low.*axis > static_cast<double>(side);
  };
  return misses(&Point::x, frame.width) || misses(&Point::y, frame.height);
}

}  // namespace

Follower::Follower(Model model, const StreamOptions& options, const TrackerOptions& tracking,
                   size_t place, Source* source)
    : model_(std::move(model)) {
  if (options.tracks()) tracker_.emplace(tracking);
  for (const Line& line : options.lines) lines_.emplace_back(line, tracking);
  for (const Polygon& zone : options.zones) zones_.emplace_back(zone, tracking);
  unchecked_ = options.zones;
  for (const Line& line : options.lines) unchecked_.push_back({line.from, line.to});
  if (std::ranges::any_of(unchecked_, is_in_fractions))
    fail(ErrorCode::InvalidInput, "lines and zones are in pixels, and not in fractions of a frame");
  if (options.videos.empty() || options.videos[place].empty()) return;
  presenter_ = std::make_unique<Presenter>(model_, options.drawing);
  const std::filesystem::path& path = options.videos[place];
  video_ = source != nullptr ? VideoWriter(path, *source) : VideoWriter(path);
}

void Follower::follow(Result& result) {
  for (const Polygon& points : std::exchange(unchecked_, {})) {
    if (const FrameSize size = result.frame.size(); is_beside(points, size)) {
      log_warning(fmt::format("the line or zone from {}, {} lies outside the frames of {}x{}",
                              points[0].x, points[0].y, size.width, size.height));
    }
  }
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
