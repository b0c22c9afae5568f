#include "runtime/media/sources/timeline.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "runtime/media/ffmpeg/log.h"

namespace ocellus::media {
namespace {

/// As the program ffmpeg has it.
constexpr double kLongestPause = 10;
/// A timestamp that goes back by less is off by itself, and the next will be right.
constexpr double kMostJitter = 0.1;

}  // namespace

void Timeline::resume(double gap, double step, bool may_jump) {
  gap_ = gap;
  step_ = step;
  may_jump_ = may_jump;
  offset_.reset();
}

double Timeline::place(std::optional<double> stamp) {
  const double gap = std::max(std::exchange(gap_, std::nullopt).value_or(0), step_);
  double time = latest_ ? *latest_ + gap : 0;
  if (stamp) {
    const double leap = *stamp - std::exchange(latest_stamp_, *stamp);
    if (!offset_ || leap < -kMostJitter || (may_jump_ && leap > kLongestPause + step_)) {
      offset_ = time - *stamp;
    } else {
      time = *stamp + *offset_;
    }
  }
  if (latest_ && time <= *latest_) time = *latest_ + std::min(step_ / 2, 0.001);
  latest_ = time;
  return time;
}

std::optional<double> Timeline::time_of(double stamp) const {
  // The decoder holds frames back, so the sound is the first to come after a jump.
  if (!offset_ || (may_jump_ && stamp > latest_stamp_ + kLongestPause)) return std::nullopt;
  return stamp + *offset_;
}

int SoundRelay::connect(const AVFormatContext& context) {
  const bool is_first = !std::exchange(has_connected_, true);
  waiting_.clear();
  const AVStream* chosen = nullptr;
  for (const AVStream* stream : std::span(context.streams, context.nb_streams)) {
    const AVCodecParameters& own = *stream->codecpar;
    if (own.codec_type != AVMEDIA_TYPE_AUDIO || own.codec_id == AV_CODEC_ID_NONE ||
        own.sample_rate <= 0)
      continue;
    if (chosen == nullptr || (stream->disposition & ~chosen->disposition & AV_DISPOSITION_DEFAULT))
      chosen = stream;
  }
  if (chosen == nullptr || taps_.empty()) return -1;
  const AVCodecParameters& own = *chosen->codecpar;
  own_time_base_ = chosen->time_base;
  if (is_first) {
    parameters_ = av::owned(av::avcodec_parameters_alloc());
    av::check(av::avcodec_parameters_copy(parameters_.get(), &own), "keep the sound");
    time_base_ = own_time_base_;
  }
  const bool is_alike = parameters_ && parameters_->codec_id == own.codec_id &&
                        parameters_->sample_rate == own.sample_rate &&
                        parameters_->ch_layout.nb_channels == own.ch_layout.nb_channels;
  return is_alike ? chosen->index : -1;
}

void SoundRelay::describe(StreamFacts& facts) const {
  facts.sound = parameters_;
  facts.sound_time_base = time_base_;
}

void SoundRelay::add(av::Owned<AVPacket> packet) {
  // Over a minute of sound, in which no frame has come.
  constexpr size_t kMostWaiting = 4096;
  if (packet->pts == AV_NOPTS_VALUE) packet->pts = packet->dts;
  if (packet->pts != AV_NOPTS_VALUE) waiting_.push_back(std::move(packet));
  if (waiting_.size() > kMostWaiting) waiting_.pop_front();
}

void SoundRelay::flush(const Timeline& timeline) {
  // A decoder needs the packet before the first that is heard.
  constexpr double kLeadIn = 0.01;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    AVPacket& packet = *waiting_.front();
    const double tick = av_q2d(own_time_base_);
    const std::optional<double> time = timeline.time_of(static_cast<double>(packet.pts) * tick);
    if (!time) return;
    const std::int64_t ticks = std::llround(*time / av_q2d(time_base_));
    const double end = *time + static_cast<double>(packet.duration) * tick;
    if (end < -kLeadIn || (latest_ && ticks <= *latest_)) continue;
    latest_ = packet.pts = packet.dts = ticks;
    packet.duration = av::av_rescale_q(packet.duration, own_time_base_, time_base_);
    for (const auto& tap : taps_) tap->add_sound(packet);
  }
}

}  // namespace ocellus::media
