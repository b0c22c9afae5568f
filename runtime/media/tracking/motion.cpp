#include "runtime/media/tracking/motion.h"

namespace ocellus::media {
namespace {

// ByteTrack's variances, over that of a detector's box. A velocity is for a usual frame, and a
// drift is what is gained in one.
constexpr double kFirstPlace = 4;
constexpr double kFirstVelocity = 100.0 / 64;
constexpr double kPlaceDrift = 1;
constexpr double kVelocityDrift = 1.0 / 64;
constexpr double kAspectDrift = 0.01;

// A second sighting that overlaps the first by less is of something fast, and gives its velocity.
constexpr double kFastOverlap = 0.4;
constexpr double kUnknownVelocity = 100;

}  // namespace

BoxMotion::BoxMotion(const CentredBox& box)
    : values_{box.centre.x, box.centre.y, box.height},
      aspect_(box.width / box.height),
      aspect_variance_(kAspectDrift) {}

CentredBox BoxMotion::after(double seconds) const {
  const auto value = [&](std::size_t i) { return values_[i] + seconds * velocities_[i]; };
  const double height = std::max(value(2), values_[2] / 2);
  return {{value(0), value(1)}, aspect_ * height, height};
}

void BoxMotion::observe(const CentredBox& seen, const Elapsed& elapsed) {
  const double t = elapsed.seconds, frame = elapsed.frame_seconds, frames = t / frame;
  if (!covariance_) {
    const bool is_fast = box_overlap(after(0), seen) < kFastOverlap;
    covariance_ = {kFirstPlace, 0, (is_fast ? kUnknownVelocity : kFirstVelocity) / (frame * frame)};
  }
  // As if it had been predicted frame by frame, with the velocity drifting after each.
  const double drift = kVelocityDrift * frames / (frame * frame), late = std::max(t - frame, 0.0);
  auto& [place, mixed, velocity] = *covariance_;
  place += 2 * t * mixed + t * t * velocity + kPlaceDrift * frames + drift * late * (t + late) / 6;
  mixed += t * velocity + drift * late / 2;
  velocity += drift;

  const double place_gain = place / (place + 1), velocity_gain = mixed / (place + 1);
  const CentredBox box = after(t);
  const std::array expected{box.centre.x, box.centre.y, box.height};
  const std::array measured{seen.centre.x, seen.centre.y, seen.height};
  for (std::size_t i = 0; i < values_.size(); ++i) {
    values_[i] = std::lerp(expected[i], measured[i], place_gain);
    velocities_[i] += velocity_gain * (measured[i] - expected[i]);
  }
  velocity -= velocity_gain * mixed;
  place = place_gain;
  mixed = velocity_gain;

  aspect_variance_ += kAspectDrift * frames;
  aspect_variance_ /= aspect_variance_ + 1;
  aspect_ = std::lerp(aspect_, seen.width / seen.height, aspect_variance_);
}

}  // namespace ocellus::media
