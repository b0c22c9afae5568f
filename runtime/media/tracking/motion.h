#pragma once

#include "runtime/media/tracking/boxes.h"

namespace ocellus::media {

/// Where a box is expected.
struct Forecast {
  CentredBox box;
  double spread = 0;  ///< The standard deviation of the centre that will be seen, on each axis.
  double travel = 0;  ///< How far that is from where it was last seen.
};

/// A Kalman filter of a box, in continuous time: its centre keeps a velocity, and its sides drift.
class BoxMotion {
 public:
  explicit BoxMotion(const CentredBox& box);

  /// `seconds` count from the last sighting.
  Forecast forecast(double seconds) const;
  void observe(const CentredBox& seen, double seconds);
  /// As it was last seen.
  const CentredBox& box() const { return box_; }

 private:
  /// Both axes have the same noise, and so the same covariance of place and velocity.
  struct Covariance {
    double place = 0;
    double mixed = 0;
    double velocity = 0;
  };
  Covariance covariance_after(double seconds) const;

  CentredBox box_;
  Point velocity_;
  Covariance covariance_;
  double side_variance_;  ///< Relative to the sides.
};

}  // namespace ocellus::media
