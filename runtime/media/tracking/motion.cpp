#include "runtime/media/tracking/motion.h"

namespace ocellus::media {
namespace {

// Standard deviations, in the box's size and seconds. They were fitted to the crowds of
// tools/bench/tracking.py.
constexpr double kDetectorNoise = 0.05;
constexpr double kFirstSpeed = 4;
// What these gain in one second.
constexpr double kPlaceDrift = 0.1;
constexpr double kSpeedDrift = 0.3;
constexpr double kSideDrift = 0.25;
// What moves fast also changes its speed by more: this share of it.
constexpr double kRelativeSpeedDrift = 0.3;

constexpr double squared(double value) { return value * value; }

}  // namespace

BoxMotion::BoxMotion(const CentredBox& box)
    : box_(box),
      covariance_{squared(kDetectorNoise * box.size()), 0, squared(kFirstSpeed * box.size())},
      side_variance_(squared(kDetectorNoise)) {}

BoxMotion::Covariance BoxMotion::covariance_after(double seconds) const {
  const double t = seconds;
  const double acceleration =
      squared(kSpeedDrift * box_.size()) +
      squared(kRelativeSpeedDrift) * (squared(velocity_.x) + squared(velocity_.y));
  const auto& [place, mixed, velocity] = covariance_;
  return {place + t * (2 * mixed + squared(kPlaceDrift * box_.size())) + t * t * velocity +
              t * t * t * acceleration / 3,
          mixed + t * velocity + t * t * acceleration / 2, velocity + t * acceleration};
}

Forecast BoxMotion::forecast(double seconds) const {
  const Point step{velocity_.x * seconds, velocity_.y * seconds};
  return {{{box_.centre.x + step.x, box_.centre.y + step.y}, box_.width, box_.height},
          std::sqrt(covariance_after(seconds).place + squared(kDetectorNoise * box_.size())),
          std::sqrt(squared(step.x) + squared(step.y))};
}

void BoxMotion::observe(const CentredBox& seen, double seconds) {
  const Covariance before = covariance_after(seconds);
  const Forecast expected = forecast(seconds);
  const double place_gain = before.place / squared(expected.spread);
  const double velocity_gain = before.mixed / squared(expected.spread);
  for (const auto axis : {&Point::x, &Point::y}) {
    const double surprise = seen.centre.*axis - expected.box.centre.*axis;
    box_.centre.*axis = expected.box.centre.*axis + place_gain * surprise;
    velocity_.*axis += velocity_gain * surprise;
  }
  covariance_ = {(1 - place_gain) * before.place, (1 - place_gain) * before.mixed,
                 before.velocity - velocity_gain * before.mixed};

  side_variance_ += seconds * squared(kSideDrift);
  const double side_gain = side_variance_ / (side_variance_ + squared(kDetectorNoise));
  box_.width += side_gain * (seen.width - box_.width);
  box_.height += side_gain * (seen.height - box_.height);
  side_variance_ *= 1 - side_gain;
}

}  // namespace ocellus::media
