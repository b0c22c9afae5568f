#include "runtime/media/sinks/recording.h"

namespace ocellus::media {

Recording::Recording(const std::filesystem::path& path, std::shared_ptr<Tap> tap, av::Log& log)
    : tap_(tap ? std::move(tap) : std::make_shared<Tap>()), log_(log), container_(path) {}

void Recording::add(TimedPicture picture) {
  if (!video_ && !first_.pixels) {
    first_ = std::move(picture);
    return;
  }
  if (!video_) start(picture.time - first_.time);
  write(std::move(picture));
}

void Recording::finish() {
  if (first_.pixels) start(0);
  if (!video_) return;
  const std::int64_t end = clock_->end(tap_->end());
  video_->finish(end);
  if (sound_) sound_->finish(clock_->seconds_in(end));
  container_.commit();
}

void Recording::start(double first_gap) {
  StreamFacts facts = tap_->facts();
  if (first_.widening != 1) {
    constexpr int kLargestTerm = 255;  // That MPEG-4 can state.
    const double own = facts.aspect.num > 0 ? av_q2d(facts.aspect) : 1;
    facts.aspect = av::av_d2q(own * first_.widening, kLargestTerm);
  }
  clock_.emplace(facts, first_gap, container_.format().has_fixed_rate);
  video_.emplace(container_, picture_layout_of(*first_.pixels),
                 VideoTrack::Timing{clock_->tick(), clock_->rate()}, facts.aspect, log_);
  sound_ = add_sound_track(container_, *tap_, first_.time);
  container_.start();
  write(std::move(first_));
}

void Recording::write(TimedPicture picture) {
  const std::int64_t at = clock_->place(picture.time, picture.number);
  video_->write(std::move(picture.pixels), at);
  if (sound_) sound_->advance(clock_->seconds_in(at));
}

}  // namespace ocellus::media
