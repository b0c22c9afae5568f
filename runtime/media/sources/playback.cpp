#include "runtime/media/sources/playback.h"

#include <cmath>
#include <limits>
#include <map>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/sources/cuts.h"
#include "runtime/media/sources/decoder.h"
#include "runtime/media/sources/planes.h"
#include "runtime/media/sources/spare_frames.h"

namespace ocellus::media {
namespace {

/// Of a live source whose frames have no times but those of their arrival.
constexpr AVRational kArrivalTick = {1, 90000};

/// For want of a rate, FFmpeg may give that of the stream's clock.
bool is_credible(AVRational rate) { return rate.num > 0 && rate.den > 0 && av_q2d(rate) < 1000; }

AVRational stated_rate(const Demuxer& demuxer) {
  const AVRational rate = av::av_guess_frame_rate(&demuxer.context(), &demuxer.video(), nullptr);
  return is_credible(rate) ? rate : AVRational{0, 1};
}

/// These containers have a packet for each frame, and H.264 marks the frames that none refers to.
bool has_spare_frames(const Demuxer& demuxer) {
  const AVCodecParameters& video = *demuxer.video().codecpar;
  const std::string_view container = demuxer.context().iformat->name;
  return video.codec_id == AV_CODEC_ID_H264 && video.field_order <= AV_FIELD_PROGRESSIVE &&
         (container.starts_with("mov,") || container.starts_with("matroska"));
}

int64_t duration_of(const AVFrame& frame) {
#if LIBAVUTIL_VERSION_MAJOR >= 58
  return frame.duration;
#else
  return frame.pkt_duration;
#endif
}

}  // namespace

class Playback::Connection {
 public:
  Connection(Playback& playback, Demuxer& demuxer, bool is_live)
      : playback_(playback),
        reading_(playback.reading_),
        demuxer_(demuxer),
        is_live_(is_live),
        is_real_time_(is_live && !demuxer.outruns_time()),
        has_timestamps_(demuxer.has_timestamps()),
        has_only_key_frames_(has_only_key_frames(demuxer.video())),
        skips_packets_(reading_.options.every > 1 && has_only_key_frames_),
        video_(demuxer.video().index),
        sound_(playback.sound_.connect(demuxer.context())),
        orientation_(orientation_of(demuxer.video())),
        decoder_(demuxer.video(), playback.log_, reading_.threads,
                 reading_.feed.delivery() == Delivery::Newest),
        // That is the default of a USB camera, at any size.
        converter_(reading_.options,
                   demuxer.is_camera() ? std::optional(YuvMatrix::Bt601) : std::nullopt,
                   reading_.threads),
        facts_{demuxer.video().sample_aspect_ratio, stated_rate(demuxer),
               demuxer.video().time_base},
        may_jump_(is_live || (demuxer.context().iformat->flags & AVFMT_TS_DISCONT) != 0) {
    playback.sound_.describe(facts_);
    if (reading_.options.every > 1 && !is_live && has_spare_frames(demuxer))
      spare_.emplace(reading_.options.every);
    for (AVStream* stream : std::span(demuxer.context().streams, demuxer.context().nb_streams)) {
      if (stream->index != video_ && stream->index != sound_) stream->discard = AVDISCARD_ALL;
    }
  }

  /// Gives the demuxer's failure, or nothing if it has come to its end.
  std::string play() {
    std::optional<LivePackets> live;
    if (is_real_time_) live.emplace(demuxer_, playback_.log_);
    std::string failure;
    while (true) {
      reading_.feed.check_open();
      Arrival arrival;
      try {
        arrival = live ? live->next() : Arrival{demuxer_.read()};
      } catch (const Error& error) {
        failure = error.what();
      }
      if (!arrival.packet) break;
      take_packet(std::move(arrival));
    }
    if (spare_) decode_ahead(true);
    has_run_out_ = true;
    decode(nullptr);
    if (spare_) count_left_out(std::numeric_limits<int64_t>::max());
    return failure;
  }

  /// FFmpeg's first and last complaint.
  std::string damage() const {
    return first_damage_ == last_damage_ ? last_damage_ : first_damage_ + "; " + last_damage_;
  }

 private:
  struct Place {
    int64_t number;
    double time;
  };

  void take_packet(Arrival arrival) {
    AVPacket& packet = *arrival.packet;
    if (!is_live_ && is_cut_inside(demuxer_, packet)) return note_damage("it ends inside a packet");
    if (packet.stream_index == sound_) {
      playback_.sound_.add(std::move(arrival.packet));
      return playback_.sound_.flush(playback_.timeline_);
    }
    if (packet.stream_index != video_) return;
    playback_.frames_ += arrival.frames_dropped;
    // Of other packets the decoder is the judge: FFmpeg also marks the seam of two joined files.
    if (has_only_key_frames_ && (packet.flags & AV_PKT_FLAG_CORRUPT) != 0)
      return note_damage("a packet is incomplete");
    if (is_real_time_ && !has_timestamps_) {
      packet.pts = packet.dts =
          std::llround(seconds_between(start_, arrival.time) / av_q2d(kArrivalTick));
    }
    if (skips_packets_) {
      if (packet.size == 0 || (packet.flags & AV_PKT_FLAG_DISCARD) != 0) return;
      const Place place =
          place_frame(packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts, packet.duration);
      if (place.number % reading_.options.every != 0) return;
      // The decoder carries the timestamp through to the frame.
      packet.pts = packet.dts = place.number;
      times_[place.number] = place.time;
    }
    if (!spare_) return decode(&packet);
    spare_->add(std::move(arrival.packet));
    decode_ahead(false);
  }

  void decode_ahead(bool is_after_last) {
    for (SpareFrames::Verdict next; (next = spare_->next(frames_, is_after_last)).packet;) {
      decoder_.set_may_leave_out(next.is_spare);
      decode(next.packet.get());
    }
  }

  void count_left_out(int64_t before) {
    for (const int64_t stamp : spare_->left_out_before(before)) place_frame(stamp, 0);
  }

  void decode(const AVPacket* packet) {
    const int status =
        decoder_.decode(packet, [&](av::Owned<AVFrame> frame) { take_frame(std::move(frame)); });
    const std::string errors = status < 0 ? av::describe(status) : playback_.log_.take_errors();
    // Many webcams put data of their own into each JPEG, which does the picture no harm.
    if (!errors.empty() && !errors.starts_with("unable to decode APP fields")) note_damage(errors);
  }

  void note_damage(const std::string& text) {
    last_damage_ = text;
    if (first_damage_.empty()) first_damage_ = text;
    // A connection may start between two key frames.
    if (is_live_ && frames_ > 1 && !std::exchange(playback_.has_warned_, true))
      log_warning(fmt::format("{}: a frame is damaged: {}", reading_.name, text));
  }

  /// For frames without timestamps. The demuxer of bare H.264 may give the rate of its fields.
  void choose_clock() {
    const AVRational own = is_credible(decoder_.rate()) ? decoder_.rate() : facts_.rate;
    facts_.rate = is_real_time_ ? AVRational{0, 1} : reading_.rate_or(own);
    facts_.time_base = is_real_time_ ? kArrivalTick : av_inv_q(facts_.rate);
  }

  /// Both are in ticks of the stream's clock.
  Place place_frame(int64_t ticks, int64_t duration) {
    if (frames_ == 0 && !has_timestamps_) choose_clock();
    const double step = seconds_of(1, facts_.rate.num > 0 ? facts_.rate : kUsualRate);
    const SteadyClock::time_point now = SteadyClock::now();
    if (frames_ == 0) {
      playback_.timeline_.resume(seconds_between(playback_.latest_frame_, now), step, may_jump_);
    }
    playback_.latest_frame_ = now;
    if (!has_timestamps_ && !is_real_time_) ticks = frames_;
    ++frames_;
    std::optional<double> stamp;
    if (ticks != AV_NOPTS_VALUE)
      stamp = static_cast<double>(ticks) * facts_.time_base.num / facts_.time_base.den;
    const Place place = {playback_.frames_++, playback_.timeline_.place(stamp)};
    const double lasts = has_timestamps_ && duration > 0
                             ? static_cast<double>(duration) * av_q2d(facts_.time_base)
                             : step;
    reading_.end = {playback_.frames_, place.time + lasts};
    playback_.sound_.flush(playback_.timeline_);
    return place;
  }

  void take_frame(av::Owned<AVFrame> decoded) {
    Place place{};
    if (skips_packets_) {
      const auto found = times_.find(decoded->pts);
      if (found == times_.end()) return;
      place = {found->first, found->second};
      times_.erase(times_.begin(), std::next(found));
    } else {
      if (spare_) count_left_out(decoded->pts);
      place = place_frame(decoded->best_effort_timestamp, duration_of(*decoded));
      if (place.number % reading_.options.every != 0) return;
    }
    // The frame in which the input was cut is partly made up.
    if (has_run_out_ && decoded->decode_error_flags != 0) return;
    const int64_t orientation = orientation_of(*decoded, orientation_);
    if (!std::exchange(playback_.has_told_taps_, true)) tell_taps(*decoded, orientation);
    Frame frame = converter_.to_frame(std::move(decoded), orientation);
    frame.number = place.number;
    frame.time = place.time;
    reading_.feed.put(std::move(frame));
  }

  void tell_taps(const AVFrame& first, int64_t orientation) const {
    constexpr int64_t kFirstTransposed = 5;
    StreamFacts facts = facts_;
    if (facts.aspect.num <= 0) facts.aspect = first.sample_aspect_ratio;
    if (facts.aspect.num > 0 && orientation >= kFirstTransposed)
      facts.aspect = av_inv_q(facts.aspect);
    reading_.tell_taps(facts);
  }

  Playback& playback_;
  Reading& reading_;
  Demuxer& demuxer_;
  const bool is_live_;
  const bool is_real_time_;  ///< Whether each packet comes at its time.
  const bool has_timestamps_;
  const bool has_only_key_frames_;
  const bool skips_packets_;  ///< Whether a frame that is not wanted is not decoded either.
  const int video_;
  const int sound_;
  const int64_t orientation_;
  Decoder decoder_;
  FrameConverter converter_;
  StreamFacts facts_;
  const bool may_jump_;
  const SteadyClock::time_point start_ = SteadyClock::now();
  int64_t frames_ = 0;
  std::map<int64_t, double> times_;  ///< Of the frames in the decoder, if packets are skipped.
  std::optional<SpareFrames> spare_;
  bool has_run_out_ = false;
  std::string first_damage_;
  std::string last_damage_;
};

void Playback::play_whole(Demuxer& demuxer) {
  Connection connection(*this, demuxer, false);
  std::string trouble = connection.play();
  if (const std::string damage = connection.damage(); !damage.empty())
    trouble = trouble.empty() ? damage : damage + "; " + trouble;
  if (trouble.empty() && lacks_its_end(demuxer, frames_)) trouble = "its end is missing";
  if (frames_ == 0) {
    const AVCodecParameters& video = *demuxer.video().codecpar;
    const AVPixFmtDescriptor* pixels = av::av_pix_fmt_desc_get(AVPixelFormat(video.format));
    fail(ErrorCode::Io, "FFmpeg cannot read it: its video ({}{}{}) has no frame{}{}",
         av::avcodec_get_name(video.codec_id), pixels ? ", " : "", pixels ? pixels->name : "",
         trouble.empty() ? "" : ": ", trouble);
  }
  if (!trouble.empty()) {
    fail(ErrorCode::Io, "the video is damaged or cut short, and {} frames were read: {}", frames_,
         trouble);
  }
}

std::string Playback::play_live(Demuxer& demuxer) {
  const std::string failure = Connection(*this, demuxer, true).play();
  return failure.empty() ? "the stream has ended" : failure;
}

int64_t estimate_frame_count(const Demuxer& demuxer) {
  constexpr double kMostCredible = 1e12;
  const AVStream& video = demuxer.video();
  if (video.nb_frames > 0) return video.nb_frames;
  const double count =
      static_cast<double>(demuxer.context().duration) / AV_TIME_BASE * av_q2d(stated_rate(demuxer));
  return count > 0 && count < kMostCredible ? std::llround(count) : -1;
}

}  // namespace ocellus::media
