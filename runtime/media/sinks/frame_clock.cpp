#include "runtime/media/sinks/frame_clock.h"

#include <algorithm>
#include <cmath>

namespace ocellus::media {
namespace {

constexpr double kRateByDefault = 25;
/// Two frames that are closer came in a burst.
constexpr double kHighestGuessedRate = 120;
constexpr double kLeastTickRate = 59;
constexpr double kLowestWrittenRate = 1.0 / 3600;
constexpr double kHighestWrittenRate = 1000;
/// MPEG-4 counts a second in 16 bits.
constexpr int kMostTicksInASecond = 60000;

}  // namespace

FrameClock::FrameClock(const StreamFacts& facts, double first_gap, bool is_fixed_rate)
    : every_(facts.every), has_stated_rate_(facts.rate.num > 0) {
  const bool is_usual_gap = first_gap >= 1 / kHighestGuessedRate && first_gap <= 1;
  double rate = is_usual_gap ? 1 / first_gap : kRateByDefault;
  if (has_stated_rate_) rate = av_q2d(facts.rate) / static_cast<double>(every_);
  rate = std::clamp(rate, kLowestWrittenRate, kHighestWrittenRate);
  rate_ = av::av_d2q(rate, kMostTicksInASecond);
  // A period is a whole number of ticks, so a constant rate stays exactly constant.
  tick_ =
      is_fixed_rate ? av_inv_q(rate_) : AVRational{1, kMostTicksInASecond / rate_.num * rate_.num};
  // A camera's first gap may be longer than the later ones, which must still fit between ticks.
  if (is_fixed_rate && !has_stated_rate_ && first_gap > 0)
    tick_ = av::av_d2q(1 / (rate * std::ceil(kLeastTickRate / rate)), kMostTicksInASecond);
  period_ = ticks_in(av_q2d(av_inv_q(rate_)));
  least_gap_ = (tick_.den + 1000LL * tick_.num - 1) / (1000LL * tick_.num);
}

std::int64_t FrameClock::ticks_in(double seconds) const {
  return std::llround(seconds / av_q2d(tick_));
}

std::int64_t FrameClock::place(double time, std::int64_t number) {
  if (!last_) {
    origin_ = time;
    last_ = {time, number, 0, period_};
    return 0;
  }
  // Frames that have no times of their own, or those of a second source, follow at the rate.
  const std::int64_t at = time <= last_->time
                              ? last_->at + period_
                              : std::max(ticks_in(time - origin_), last_->at + least_gap_);
  if (time < last_->time) origin_ = time - seconds_in(at);
  last_ = {time, number, at, at - last_->at};
  return at;
}

std::int64_t FrameClock::end(const std::optional<StreamEnd>& source_end) const {
  const bool is_last_of_source = source_end && source_end->frames - last_->number <= every_ &&
                                 source_end->seconds > last_->time;
  if (is_last_of_source)
    return std::max(ticks_in(source_end->seconds - origin_), last_->at + least_gap_);
  return last_->at + (has_stated_rate_ ? period_ : last_->gap);
}

}  // namespace ocellus::media
