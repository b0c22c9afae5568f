#pragma once

#include "runtime/media/tracking/boxes.h"

namespace ocellus::media {

/// The time since a box was last seen.
struct Elapsed {
  double seconds = 0;
  double frame_seconds = 0;  ///< What a frame of this source usually takes.
};

/// A Kalman filter of a box, in continuous time. Its centre and its height keep a velocity, and its
/// aspect drifts.
class BoxMotion {
 public:
  explicit BoxMotion(const CentredBox& box);

  CentredBox after(double seconds) const;
  void observe(const CentredBox& seen, const Elapsed& elapsed);
  /// Keeps the height as it is, for a box that is out of sight.
  void stop_growing() { velocities_[2] = 0; }

 private:
  /// Relative to the detector's noise, which makes it the same for the centre and the height.
  struct Covariance {
    double place = 0;
    double mixed = 0;
    double velocity = 0;
  };

  std::array<double, 3> values_;  ///< x, y and the height.
  std::array<double, 3> velocities_{};
  std::optional<Covariance> covariance_;  ///< From the second sighting.
  double aspect_;
  double aspect_variance_;
};

}  // namespace ocellus::media
