// ByteTrack (Zhang et al., 2022), by the frames' times. docs/tracking.md lists where it differs.
#include <ocellus/media/tracking.h>

#include "graph/base/fail.h"
#include "runtime/media/tracking/assignment.h"
#include "runtime/media/tracking/clock.h"
#include "runtime/media/tracking/motion.h"

namespace ocellus::media {

struct TrackRecord {
  BoxMotion motion;
  Moment seen;
  std::array<std::int64_t, 2> classes{};  ///< Its latest class, and the one before that.
  std::int64_t id = 0;                    ///< 0 until it is confirmed.
  std::vector<Point> trail;
  int misses = 0;    ///< Frames since it was seen, before the present one.
  int evidence = 0;  ///< Towards its confirmation.
  // Of the present frame.
  Forecast forecast;
  Detected* detected = nullptr;
};

namespace {

// The least intersection over union with a track's forecast: of a box with a high score, and of
// one with a low score.
constexpr double kHighOverlap = 0.2;
constexpr double kLowOverlap = 0.5;
// A box of another class must be much the same box. A rider and a bicycle overlap by less.
constexpr double kOtherClassOverlap = 0.7;
// Two boxes of one frame that overlap by more are one thing under two names.
constexpr double kTwinOverlap = 0.8;

// How far from its forecast a box that does not overlap it may be, in standard deviations.
constexpr double kGateSpreads = 3.5;
// The same for a track with one sighting, at least, in its size.
constexpr double kFirstReach = 2;
// The same for a lost track, at most: in its size, and in the way that it has gone since.
constexpr double kLostReach = 0.75;
constexpr double kLostReachOfTravel = 0.5;
// Such a box's width or its height must be within this factor. An occlusion may cut the other.
constexpr double kSideFactor = 1.5;

// Weights in the assignment, where a perfect overlap gains 1. They were fitted to the crowds of
// tools/bench/tracking.py.
constexpr double kNearnessWeight = 0.5;
constexpr double kLostWeight = 0.7;
constexpr double kOtherClassWeight = 0.5;

constexpr std::size_t kTrailLength = 32;

// A box with a high score where a new track was expected confirms it. A box that is only near
// gives the track a velocity, which a third box has to bear out.
constexpr int kEvidenceToConfirm = 2;

struct Sighting {
  CentredBox box;
  Detected* detected = nullptr;
  bool is_high = false;
  bool is_taken = false;
};

/// A frame's boxes from left to right, so that those near a place are found without trying all.
class Sightings {
 public:
  Sightings(std::vector<Detected>& detections, const TrackerOptions& options) {
    for (Detected& detected : detections) {
      const std::optional<CentredBox> box = usable_box(detected);
      const bool is_high = detected.score >= options.high_score;
      if (!box || !(is_high || detected.score >= options.low_score)) continue;
      all.push_back({*box, &detected, is_high});
    }
    std::ranges::stable_sort(all, {}, across);
  }

  /// Calls `visit` with the index of each box that has its centre within `reach` of that of `box`,
  /// or that overlaps it by kHighOverlap, and of some others.
  template <class Visit>
  void around(const CentredBox& box, double reach, const Visit& visit) const {
    const double dx = std::max(reach, box.width / (2 * kHighOverlap));
    const double dy = std::max(reach, box.height / (2 * kHighOverlap));
    auto at = std::ranges::lower_bound(all, box.centre.x - dx, {}, across);
    for (; at != all.end() && across(*at) <= box.centre.x + dx; ++at)
      if (std::abs(at->box.centre.y - box.centre.y) <= dy) visit(std::size_t(at - all.begin()));
  }

  std::vector<Sighting> all;

 private:
  static double across(const Sighting& sighting) { return sighting.box.centre.x; }
};

bool has_class(const TrackRecord& track, const Sighting& sighting) {
  return track.classes[0] == sighting.detected->index ||
         track.classes[1] == sighting.detected->index;
}

double overlap_gain(const TrackRecord& track, const Sighting& sighting) {
  const double overlap = box_overlap(track.forecast.box, sighting.box);
  if (!has_class(track, sighting))
    return overlap >= kOtherClassOverlap ? kOtherClassWeight * overlap : 0;
  return overlap >= (sighting.is_high ? kHighOverlap : kLowOverlap) ? overlap : 0;
}

double reach_of(const TrackRecord& track) {
  const auto& [box, spread, travel] = track.forecast;
  const double gate = kGateSpreads * spread;
  if (spread == 0) return 0;
  if (track.misses > 0)
    return std::min(gate, kLostReach * box.size() + kLostReachOfTravel * travel);
  return track.trail.size() == 1 ? std::max(gate, kFirstReach * box.size()) : gate;
}

/// From 1 for the forecast's own box, to 0 for one that is out of reach or unlike it.
double nearness(const TrackRecord& track, const Sighting& sighting) {
  const CentredBox &expected = track.forecast.box, &box = sighting.box;
  const double dx = box.centre.x - expected.centre.x, dy = box.centre.y - expected.centre.y;
  const double distance = std::sqrt(dx * dx + dy * dy), reach = reach_of(track);
  if (distance >= reach || !has_class(track, sighting)) return 0;
  const auto ratio = [](double a, double b) { return std::min(a, b) / std::max(a, b); };
  const double widths = ratio(box.width, expected.width);
  const double heights = ratio(box.height, expected.height);
  if (std::max(widths, heights) * kSideFactor < 1) return 0;
  // By the square, so that things which move together keep their order.
  return (1 - distance * distance / (reach * reach)) * widths * heights;
}

/// What it is worth that the box continues the track; 0 if it cannot.
double continuation_gain(const TrackRecord& track, const Sighting& sighting) {
  const double overlap = overlap_gain(track, sighting);
  // A lost track would seize any false box that is near: it waits for one that is confirmed.
  const bool may_jump = sighting.is_high && track.misses == 0;
  if (overlap == 0 && !may_jump) return 0;
  return (overlap + kNearnessWeight * nearness(track, sighting)) *
         (track.misses > 0 ? kLostWeight : 1) *
         (1 + std::clamp(sighting.detected->score, 0.0, 1.0));
}

}  // namespace

struct Tracker::State {
  explicit State(const TrackerOptions& given) : options(given), clock(given) {}

  TrackerOptions options;
  TrackClock clock;
  std::vector<TrackRecord> tracks;
  std::int64_t last_id = 0;
  bool is_first_frame = true;

  void forecast() {
    for (TrackRecord& track : tracks) {
      track.detected = nullptr;
      // After a long gap, only what has stayed in its place is known again.
      track.forecast = clock.is_long_after(track.seen)
                           ? Forecast{track.motion.box()}
                           : track.motion.forecast(clock.now().time - track.seen.time);
    }
  }

  void extend(TrackRecord& track, Sighting& sighting) const {
    if (clock.is_long_after(track.seen))
      track.motion = BoxMotion(sighting.box);
    else
      track.motion.observe(sighting.box, clock.now().time - track.seen.time);
    if (track.id == 0 && sighting.is_high)
      track.evidence += overlap_gain(track, sighting) > 0 ? kEvidenceToConfirm : 1;
    if (sighting.detected->index != track.classes[0])
      track.classes = {sighting.detected->index, track.classes[0]};
    if (track.trail.size() == kTrailLength) track.trail.erase(track.trail.begin());
    track.trail.push_back(sighting.box.centre);
    track.seen = clock.now();
    track.misses = 0;
    track.detected = sighting.detected;
    sighting.is_taken = true;
  }

  /// The best assignment of boxes to the tracks that have none yet. `gain` gives 0 for no pair.
  template <class Gain>
  std::vector<std::optional<std::size_t>> assign(const Sightings& sightings, bool confirmed,
                                                 const Gain& gain) const {
    std::vector<std::vector<Pairing>> rows(tracks.size());
    for (std::size_t row = 0; row < tracks.size(); ++row) {
      const TrackRecord& track = tracks[row];
      if (track.detected || (track.id != 0) != confirmed) continue;
      sightings.around(track.forecast.box, reach_of(track), [&](std::size_t column) {
        if (const double worth = gain(track, column); worth > 0)
          rows[row].push_back({column, worth});
      });
    }
    return best_assignment(rows, sightings.all.size());
  }

  void match(Sightings& sightings, bool confirmed, bool high) {
    const auto chosen =
        assign(sightings, confirmed, [&](const TrackRecord& track, std::size_t column) {
          const Sighting& sighting = sightings.all[column];
          return sighting.is_taken || sighting.is_high != high ? 0
                                                               : continuation_gain(track, sighting);
        });
    for (std::size_t row = 0; row < tracks.size(); ++row)
      if (chosen[row]) extend(tracks[row], sightings.all[*chosen[row]]);
  }

  /// A track that is about to be confirmed near a lost one is that one, come out from hiding.
  void find_lost(Sightings& sightings, const std::vector<Detected>& detections) {
    std::vector<TrackRecord*> newcomers(detections.size());
    const auto newcomer = [&](const Detected* detected) -> TrackRecord*& {
      return newcomers[std::size_t(detected - detections.data())];
    };
    for (TrackRecord& track : tracks)
      if (is_ready(track)) newcomer(track.detected) = &track;
    const auto chosen = assign(sightings, true, [&](const TrackRecord& track, std::size_t column) {
      const Sighting& sighting = sightings.all[column];
      return newcomer(sighting.detected) ? nearness(track, sighting) : 0;
    });
    for (std::size_t row = 0; row < tracks.size(); ++row) {
      if (!chosen[row]) continue;
      Sighting& sighting = sightings.all[*chosen[row]];
      TrackRecord& replaced = *newcomer(sighting.detected);
      replaced.detected = nullptr;
      replaced.misses = 1;
      extend(tracks[row], sighting);
    }
  }

  static bool is_ready(const TrackRecord& track) {
    return track.id == 0 && track.detected && track.evidence >= kEvidenceToConfirm;
  }

  void forget() {
    for (TrackRecord& track : tracks)
      if (!track.detected) ++track.misses;
    std::erase_if(tracks, [&](const TrackRecord& track) {
      return (track.id == 0 && track.misses > 1) || clock.has_expired(track.seen);
    });
  }

  void start(Sightings& sightings) {
    std::vector<Sighting*> left;
    for (Sighting& sighting : sightings.all)
      if (sighting.is_high && !sighting.is_taken) left.push_back(&sighting);
    std::ranges::sort(left, [](const Sighting* a, const Sighting* b) {
      return std::pair(-a->detected->score, a->detected) <
             std::pair(-b->detected->score, b->detected);
    });
    for (Sighting* sighting : left) {
      bool is_twin = false;
      sightings.around(sighting->box, 0, [&](std::size_t index) {
        const Sighting& other = sightings.all[index];
        is_twin |= other.is_taken && box_overlap(other.box, sighting->box) > kTwinOverlap;
      });
      if (is_twin) continue;
      sighting->is_taken = true;
      const std::int64_t index = sighting->detected->index;
      tracks.push_back({.motion = BoxMotion(sighting->box),
                        .seen = clock.now(),
                        .classes = {index, index},
                        .trail = {sighting->box.centre},
                        .evidence = is_first_frame ? kEvidenceToConfirm : 0,
                        .detected = sighting->detected});
    }
  }
};

Tracker::Tracker(const TrackerOptions& options) : state_(std::make_unique<State>(options)) {
  if (!std::isfinite(options.high_score) || !std::isfinite(options.low_score))
    fail(ErrorCode::InvalidInput, "high_score and low_score must be finite, but are {} and {}",
         options.high_score, options.low_score);
}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

void Tracker::update(std::vector<Detected>& detections, double time) {
  State& state = *state_;
  state.clock.advance(time);
  state.forecast();
  Sightings sightings(detections, state.options);
  for (const bool confirmed : {true, false})
    for (const bool high : {true, false}) state.match(sightings, confirmed, high);
  state.find_lost(sightings, detections);
  state.forget();
  state.start(sightings);
  state.is_first_frame = false;

  for (Detected& detected : detections) {
    detected.track.reset();
    detected.trail.clear();
  }
  for (TrackRecord& track : state.tracks) {
    if (State::is_ready(track)) track.id = ++state.last_id;
    if (track.id == 0 || !track.detected) continue;
    track.detected->track = track.id;
    track.detected->trail = track.trail;
  }
}

}  // namespace ocellus::media
