#include <ocellus/media/tracking.h>

#include <unordered_map>

#include "graph/base/fail.h"
#include "runtime/media/tracking/boxes.h"
#include "runtime/media/tracking/clock.h"

namespace ocellus::media {
namespace {

// The check that no two edges cross takes the square of this.
constexpr std::size_t kMostZoneCorners = 4096;
// A point within so many pixels of an edge is inside.
constexpr double kEdgeWidth = 0.5;
// A track that is seen outside for less long has not left: its box has jittered, or was cut.
constexpr double kLeaveSeconds = 0.5;

/// Twice the triangle's area, with the sign of its turn.
double turn_of(const Point& a, const Point& b, const Point& c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

void check_zone(const Polygon& zone) {
  const std::size_t count = zone.size();
  if (count < 3 || count > kMostZoneCorners)
    fail(ErrorCode::InvalidInput, "a zone needs from 3 to {} corners, but has {}", kMostZoneCorners,
         count);
  for (const Point& corner : zone)
    if (!std::isfinite(corner.x) || !std::isfinite(corner.y))
      fail(ErrorCode::InvalidInput, "a zone's corners must be finite, but one is ({}, {})",
           corner.x, corner.y);
  double area = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Point &a = zone[i], &b = zone[(i + 1) % count];
    area += std::abs(turn_of(zone[0], a, b));
    for (std::size_t j = i + 2; j < count; ++j) {
      const Point &c = zone[j], &d = zone[(j + 1) % count];
      if (turn_of(a, b, c) * turn_of(a, b, d) < 0 && turn_of(c, d, a) * turn_of(c, d, b) < 0)
        fail(ErrorCode::InvalidInput,
             "a zone's edge from ({}, {}) to ({}, {}) crosses the one from ({}, {}) to ({}, {}): "
             "give the corners in their order around the zone",
             a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y);
    }
  }
  if (area == 0) fail(ErrorCode::InvalidInput, "a zone has no area: its corners lie on one line");
}

bool is_on_edge(const Point& point, const Point& a, const Point& b) {
  const double dx = b.x - a.x, dy = b.y - a.y, x = point.x - a.x, y = point.y - a.y;
  const double square = dx * dx + dy * dy;
  const double along = square > 0 ? std::clamp((x * dx + y * dy) / square, 0.0, 1.0) : 0;
  const double off_x = x - along * dx, off_y = y - along * dy;
  return off_x * off_x + off_y * off_y <= kEdgeWidth * kEdgeWidth;
}

/// By the number of edges that a ray from the point meets.
bool is_in_zone(const Point& point, const Polygon& zone) {
  bool inside = false;
  for (std::size_t i = 0; i < zone.size(); ++i) {
    const Point &a = zone[i], &b = zone[(i + 1) % zone.size()];
    if (is_on_edge(point, a, b)) return true;
    if ((a.y > point.y) != (b.y > point.y) && (turn_of(a, b, point) > 0) == (b.y > a.y))
      inside = !inside;
  }
  return inside;
}

}  // namespace

/// A track that has been inside. It is kept while the track lasts, so that it counts once.
struct ZoneVisitor {
  Moment seen;
  double entered = 0;
  std::optional<double> outside_since;
};

struct ZoneCounter::State {
  Polygon zone;
  TrackClock clock;
  std::unordered_map<std::int64_t, ZoneVisitor> visitors;
  std::int64_t total = 0;
};

ZoneCounter::ZoneCounter(const Polygon& zone, const TrackerOptions& options)
    : state_(std::make_unique<State>(State{zone, TrackClock(options)})) {
  check_zone(zone);
}
ZoneCounter::ZoneCounter(ZoneCounter&&) noexcept = default;
ZoneCounter& ZoneCounter::operator=(ZoneCounter&&) noexcept = default;
ZoneCounter::~ZoneCounter() = default;

ZoneCount ZoneCounter::update(const std::vector<Detected>& detections, double time) {
  State& state = *state_;
  state.clock.advance(time);
  const Moment now = state.clock.now();
  std::vector<Stay> inside;
  for (const Detected& detected : detections) {
    const std::optional<CentredBox> box = usable_box(detected);
    if (!box || !detected.track) continue;
    const bool is_inside = is_in_zone({box->centre.x, detected.box[3]}, state.zone);
    if (is_inside && state.visitors.try_emplace(*detected.track, ZoneVisitor{now, now.time}).second)
      ++state.total;
    const auto found = state.visitors.find(*detected.track);
    if (found == state.visitors.end()) continue;
    ZoneVisitor& visitor = found->second;
    visitor.seen = now;
    if (!is_inside) {
      if (!visitor.outside_since) visitor.outside_since = now.time;
      continue;
    }
    if (visitor.outside_since && now.time - *visitor.outside_since >= kLeaveSeconds)
      visitor.entered = now.time;
    visitor.outside_since.reset();
    inside.push_back({*detected.track, now.time - visitor.entered});
  }
  std::erase_if(state.visitors,
                [&](const auto& entry) { return state.clock.has_expired(entry.second.seen); });
  std::ranges::sort(inside, {}, &Stay::track);
  return {state.zone, std::move(inside), state.total};
}

}  // namespace ocellus::media
