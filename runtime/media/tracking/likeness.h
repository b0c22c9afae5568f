// What it is worth that a box continues a track. Each measure is 0 or less for one that cannot.
#pragma once

#include "runtime/media/tracking/boxes.h"

namespace ocellus::media {

/// No measure takes a box that overlaps the forecast by less, unless it is within reach.
constexpr double kLeastOverlap = 0.2;

/// What a track expects of the present frame.
struct Forecast {
  CentredBox box;
  Point last_centre;
  std::array<std::int64_t, 2> classes{};  ///< Its latest class, and the one before that.
  double seconds = 0;                     ///< Since it was seen.
  double reach = 0;                       ///< How far from `box` it may be, if they do not overlap.
  bool is_lost = false;                   ///< It was missing from the last frame.
};

/// A box of the present frame.
struct Sighting {
  CentredBox box;
  Detected* detected = nullptr;
  bool is_high = false;  ///< Of its score.
  /// It overlaps a better box of its class, so it may well be a second box on that thing.
  bool is_shadowed = false;
  bool is_taken = false;
};

/// `is_new` is for a track with one sighting, whose velocity is not known.
double reach_of(const Forecast& forecast, bool is_new);

/// Intersection over union; 0 for a box that its class rules out.
double forecast_overlap(const Forecast& forecast, const Sighting& sighting);

/// ByteTrack's first round: a box with a high score, by overlap times score. After a gap, in which
/// forecasts go astray, nearness counts too.
double likeness_by_score(const Forecast& forecast, const Sighting& sighting);
/// ByteTrack's second round: a box of any score, by a large overlap.
double likeness_by_overlap(const Forecast& forecast, const Sighting& sighting);
/// The same for a new track, whose score may waver about the threshold.
double likeness_while_new(const Forecast& forecast, const Sighting& sighting);
/// For a track that has turned, or moves by more than its size. A lost track would seize any false
/// box that is near, so it gets none.
double likeness_by_distance(const Forecast& forecast, const Sighting& sighting);
/// For a lost track that comes out from behind something, further along its way.
double likeness_by_path(const Forecast& forecast, const Sighting& sighting);

}  // namespace ocellus::media
