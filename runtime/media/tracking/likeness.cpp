// The constants that are not ByteTrack's were fitted to the scenes of tools/bench/tracking.py.
#include "runtime/media/tracking/likeness.h"

namespace ocellus::media {
namespace {

constexpr double kLargeOverlap = 0.5;
// A box of another class must be much the same box. A rider and a bicycle overlap by less.
constexpr double kOtherClassOverlap = 0.7;
constexpr double kOtherClassWeight = 0.9;

// Reaches, in the box's size: at once, for each second, and the most for a lost track.
constexpr double kReach = 0.25;
constexpr double kReachInASecond = 1;
constexpr double kMostLostReach = 0.75;
constexpr double kLeastNewReach = 2;
constexpr double kNewReachInASecond = 12;
// The velocity may be off by this share.
constexpr double kReachOfTravel = 0.5;
// A near box's width or its height must be within this factor. An occlusion may cut the other.
constexpr double kSideFactor = 1.5;
// Beside an overlap, which is at most 1.
constexpr double kNearnessWeight = 0.5;
constexpr double kGapSeconds = 0.13;

// A lost track has come at least this share of the way that is expected, and strays to the side by
// at most this share of its size. That rules out one who enters where it has left the picture.
constexpr double kLeastProgress = 0.6;
constexpr double kMostAside = 0.2;

Point offset_between(const Point& from, const Point& to) { return {to.x - from.x, to.y - from.y}; }
double length_of(const Point& offset) {
  return std::sqrt(offset.x * offset.x + offset.y * offset.y);
}

bool has_its_class(const Forecast& forecast, const Sighting& sighting) {
  const std::int64_t index = sighting.detected->index;
  return forecast.classes[0] == index || forecast.classes[1] == index;
}

/// From 1 for the forecast's own box, to 0 for one that is out of reach or unlike it.
double nearness(const Forecast& forecast, const Sighting& sighting) {
  const double distance = length_of(offset_between(forecast.box.centre, sighting.box.centre));
  if (distance >= forecast.reach || !has_its_class(forecast, sighting)) return 0;
  const auto ratio = [](double a, double b) { return std::min(a, b) / std::max(a, b); };
  const double widths = ratio(sighting.box.width, forecast.box.width);
  const double heights = ratio(sighting.box.height, forecast.box.height);
  if (std::max(widths, heights) * kSideFactor < 1) return 0;
  // By the square, so that things which move together keep their order.
  const double share = distance / forecast.reach;
  return (1 - share * share) * widths * heights;
}

}  // namespace

double reach_of(const Forecast& forecast, bool is_new) {
  double sizes = kReach + kReachInASecond * forecast.seconds;
  if (forecast.is_lost)
    sizes = std::min(sizes, kMostLostReach);
  else if (is_new)
    sizes = std::max(kLeastNewReach, kNewReachInASecond * forecast.seconds);
  return sizes * forecast.box.size() +
         kReachOfTravel * length_of(offset_between(forecast.last_centre, forecast.box.centre));
}

double forecast_overlap(const Forecast& forecast, const Sighting& sighting) {
  const double overlap = box_overlap(forecast.box, sighting.box);
  if (has_its_class(forecast, sighting)) return overlap >= kLeastOverlap ? overlap : 0;
  return overlap >= kOtherClassOverlap ? kOtherClassWeight * overlap : 0;
}

double likeness_by_score(const Forecast& forecast, const Sighting& sighting) {
  if (!sighting.is_high) return 0;
  const double score = std::clamp(sighting.detected->score, 0.0, 1.0);
  const double gain = std::max(forecast_overlap(forecast, sighting) * score - kLeastOverlap, 0.0);
  const bool is_after_gap = !forecast.is_lost && forecast.seconds > kGapSeconds;
  return is_after_gap ? gain + kNearnessWeight * nearness(forecast, sighting) : gain;
}

double likeness_by_overlap(const Forecast& forecast, const Sighting& sighting) {
  if (forecast.is_lost && (!sighting.is_high || sighting.is_shadowed)) return 0;
  return forecast_overlap(forecast, sighting) - kLargeOverlap;
}

double likeness_while_new(const Forecast& forecast, const Sighting& sighting) {
  return sighting.is_shadowed && !sighting.is_high ? 0 : likeness_by_overlap(forecast, sighting);
}

double likeness_by_distance(const Forecast& forecast, const Sighting& sighting) {
  if (forecast.is_lost || !sighting.is_high || sighting.is_shadowed) return 0;
  return forecast_overlap(forecast, sighting) + kNearnessWeight * nearness(forecast, sighting);
}

double likeness_by_path(const Forecast& forecast, const Sighting& sighting) {
  const Point way = offset_between(forecast.last_centre, forecast.box.centre);
  const Point gone = offset_between(forecast.last_centre, sighting.box.centre);
  const double travel = length_of(way);
  const bool is_on_path =
      gone.x * way.x + gone.y * way.y > kLeastProgress * travel * travel &&
      std::abs(gone.x * way.y - gone.y * way.x) <= kMostAside * forecast.box.size() * travel;
  return is_on_path ? nearness(forecast, sighting) : 0;
}

}  // namespace ocellus::media
