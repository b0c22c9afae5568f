// ByteTrack (Zhang et al., 2022), by the frames' times. docs/tracking.md lists where it differs.
#include <ocellus/media/tracking.h>

#include "graph/base/fail.h"
#include "runtime/media/tracking/assignment.h"
#include "runtime/media/tracking/clock.h"
#include "runtime/media/tracking/likeness.h"
#include "runtime/media/tracking/motion.h"

namespace ocellus::media {

struct TrackRecord {
  BoxMotion motion;
  Moment seen;
  std::int64_t id = 0;  ///< 0 until it is confirmed.
  std::vector<Point> trail;
  int misses = 0;    ///< Frames since it was seen, before the present one.
  int evidence = 0;  ///< Towards its confirmation.
  Forecast forecast;
  Detected* detected = nullptr;  ///< Its box in the present frame.
};

namespace {

// Boxes of two classes that overlap by more are one thing under two names.
constexpr double kTwinOverlap = 0.8;
// A box that overlaps a better one by so much needs so much more score to start a track. ByteTrack
// asks that of every box, and so never tracks one that stays just over the threshold.
constexpr double kShadowOverlap = 0.3;
constexpr double kShadowMargin = 0.1;
// A box with a high score where a new track was expected confirms it. A box that is only near
// gives the track a velocity, which a third box has to bear out.
constexpr int kEvidenceToConfirm = 2;
constexpr std::size_t kTrailLength = 32;

enum class Standing { New, Confirmed };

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
    for (Sighting& own : all) {
      around(own.box, 0, [&](std::size_t index) {
        const Detected& other = *all[index].detected;
        own.is_shadowed |= other.index == own.detected->index &&
                           other.score > own.detected->score &&
                           box_overlap(all[index].box, own.box) >= kShadowOverlap;
      });
    }
  }

  /// Calls `visit` with the index of each box that has its centre within `reach` of that of `box`,
  /// or that overlaps it by kLeastOverlap, and of some others.
  template <class Visit>
  void around(const CentredBox& box, double reach, const Visit& visit) const {
    const double dx = std::max(reach, box.width / (2 * kLeastOverlap));
    const double dy = std::max(reach, box.height / (2 * kLeastOverlap));
    auto at = std::ranges::lower_bound(all, box.centre.x - dx, {}, across);
    for (; at != all.end() && across(*at) <= box.centre.x + dx; ++at)
      if (std::abs(at->box.centre.y - box.centre.y) <= dy) visit(std::size_t(at - all.begin()));
  }

  std::vector<Sighting> all;

 private:
  static double across(const Sighting& sighting) { return sighting.box.centre.x; }
};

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
      // After a long gap, only what has stayed in its place is known again.
      const bool is_stale = clock.is_long_after(track.seen);
      Forecast& forecast = track.forecast;
      forecast.is_lost = track.misses > 0;
      if (forecast.is_lost) track.motion.stop_growing();
      forecast.seconds = is_stale ? 0 : clock.now().time - track.seen.time;
      forecast.box = track.motion.after(forecast.seconds);
      forecast.last_centre = track.motion.after(0).centre;
      forecast.reach = is_stale ? 0 : reach_of(forecast, track.trail.size() == 1);
      track.detected = nullptr;
    }
  }

  void extend(TrackRecord& track, Sighting& sighting) const {
    Forecast& forecast = track.forecast;
    if (clock.is_long_after(track.seen))
      track.motion = BoxMotion(sighting.box);
    else
      track.motion.observe(sighting.box, {forecast.seconds, clock.frame_seconds()});
    if (track.id == 0 && sighting.is_high)
      track.evidence += forecast_overlap(forecast, sighting) > 0 ? kEvidenceToConfirm : 1;
    if (sighting.detected->index != forecast.classes[0])
      forecast.classes = {sighting.detected->index, forecast.classes[0]};
    if (track.trail.size() == kTrailLength) track.trail.erase(track.trail.begin());
    track.trail.push_back(sighting.box.centre);
    track.seen = clock.now();
    track.misses = 0;
    track.detected = sighting.detected;
    sighting.is_taken = true;
  }

  /// The best assignment of boxes to the tracks that have none yet.
  template <class Likeness>
  std::vector<std::optional<std::size_t>> assign(const Sightings& sightings, Standing standing,
                                                 const Likeness& likeness) const {
    std::vector<std::vector<Pairing>> rows(tracks.size());
    for (std::size_t row = 0; row < tracks.size(); ++row) {
      const TrackRecord& track = tracks[row];
      if (track.detected || (track.id == 0) != (standing == Standing::New)) continue;
      sightings.around(track.forecast.box, track.forecast.reach, [&](std::size_t column) {
        if (const double gain = likeness(track.forecast, sightings.all[column]); gain > 0)
          rows[row].push_back({column, gain});
      });
    }
    return best_assignment(rows, sightings.all.size());
  }

  void match(Sightings& sightings, Standing standing,
             double (*likeness)(const Forecast&, const Sighting&)) {
    const auto chosen =
        assign(sightings, standing, [&](const Forecast& forecast, const Sighting& sighting) {
          return sighting.is_taken ? 0 : likeness(forecast, sighting);
        });
    for (std::size_t row = 0; row < tracks.size(); ++row)
      if (chosen[row]) extend(tracks[row], sightings.all[*chosen[row]]);
  }

  /// A track that is about to be confirmed on the path of a lost one is that one.
  void find_lost(Sightings& sightings, const std::vector<Detected>& detections) {
    std::vector<TrackRecord*> newcomers(detections.size());
    const auto newcomer = [&](const Detected* detected) -> TrackRecord*& {
      return newcomers[std::size_t(detected - detections.data())];
    };
    for (TrackRecord& track : tracks)
      if (is_ready(track)) newcomer(track.detected) = &track;
    const auto chosen = assign(
        sightings, Standing::Confirmed, [&](const Forecast& forecast, const Sighting& sighting) {
          return newcomer(sighting.detected) ? likeness_by_path(forecast, sighting) : 0;
        });
    for (std::size_t row = 0; row < tracks.size(); ++row) {
      if (!chosen[row]) continue;
      Sighting& sighting = sightings.all[*chosen[row]];
      // With this frame it has missed two, and so it is forgotten.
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
      if (sighting->is_shadowed && sighting->detected->score < options.high_score + kShadowMargin)
        continue;
      bool is_twin = false;
      sightings.around(sighting->box, 0, [&](std::size_t index) {
        const Sighting& other = sightings.all[index];
        is_twin |= other.is_taken && other.detected->index != sighting->detected->index &&
                   box_overlap(other.box, sighting->box) > kTwinOverlap;
      });
      if (is_twin) continue;
      sighting->is_taken = true;
      const std::int64_t index = sighting->detected->index;
      tracks.push_back({.motion = BoxMotion(sighting->box),
                        .seen = clock.now(),
                        .trail = {sighting->box.centre},
                        .evidence = is_first_frame ? kEvidenceToConfirm : 0,
                        .forecast = {.classes = {index, index}},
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
  state.match(sightings, Standing::Confirmed, likeness_by_score);
  state.match(sightings, Standing::Confirmed, likeness_by_overlap);
  state.match(sightings, Standing::New, likeness_by_score);
  state.match(sightings, Standing::Confirmed, likeness_by_distance);
  state.match(sightings, Standing::New, likeness_by_distance);
  state.match(sightings, Standing::New, likeness_while_new);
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
