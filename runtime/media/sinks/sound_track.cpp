#include "runtime/media/sinks/sound_track.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::media {
namespace {

/// A decoder needs some sound before the first that is heard. Opus asks for the most, 80 ms.
constexpr double kPrimingSeconds = 0.1;
/// Sound that is off its time by less is left where it falls, as a cut would be heard.
constexpr double kSoundDriftSeconds = 0.03;
constexpr int kSoundBitsPerChannel = 96000;

/// Writes packets whose times count from the video's first frame.
class SoundStream {
 public:
  SoundStream(Container& container, const AVStream& stream, AVRational time_base)
      : container_(container), stream_(stream), time_base_(time_base) {}

  void write(AVPacket& packet) {
    // Without an edit list, sound before time 0 would delay the whole file.
    const double earliest = container_.format().has_edit_list ? -kPrimingSeconds : 0;
    if (static_cast<double>(packet.pts) * av_q2d(time_base_) < earliest) return;
    // The file's clock may be coarser than the source's.
    const int64_t at = av::av_rescale_q(packet.pts, time_base_, stream_.time_base);
    if (at <= last_) return;
    last_ = at;
    packet.dts = packet.pts;
    container_.write(packet, time_base_, stream_);
  }

 private:
  Container& container_;
  const AVStream& stream_;
  AVRational time_base_;
  int64_t last_ = INT64_MIN;
};

class CopiedSound final : public SoundTrack {
 public:
  CopiedSound(Container& container, Tap& tap, const StreamFacts& facts, double origin)
      : tap_(tap),
        origin_(origin),
        tick_(av_q2d(facts.sound_time_base)),
        stream_(container, container.add_stream(*facts.sound, facts.sound_time_base),
                facts.sound_time_base) {}

  void advance(double seconds) override {
    for (av::Owned<AVPacket>& packet : tap_.take_sound(origin_ + seconds)) {
      packet->pts -= std::llround(origin_ / tick_);
      if (last_) stream_.write(*last_);
      last_ = std::move(packet);
    }
  }

  void finish(double seconds) override {
    advance(seconds);
    if (!last_) return;
    const int64_t room = std::llround(seconds / tick_) - last_->pts;
    last_->duration = std::min(last_->duration, room);
    if (room > 0) stream_.write(*last_);
  }

 private:
  Tap& tap_;
  double origin_;
  double tick_;
  SoundStream stream_;
  av::Owned<AVPacket> last_;  ///< It waits, since the video may end within it.
};

/// Mono stays mono, and all else becomes stereo.
av::Owned<AVCodecContext> open_sound_encoder(const Container& container,
                                             const AVCodecParameters& sound) {
  const std::string_view name = container.format().sound_encoder;
  const AVCodec* codec = av::avcodec_find_encoder_by_name(container.format().sound_encoder);
  if (codec == nullptr) fail(ErrorCode::Unsupported, "this FFmpeg lacks the encoder {}", name);
  av::Owned<AVCodecContext> encoder = av::owned(av::avcodec_alloc_context3(codec));
  encoder->sample_fmt = name == "aac" ? AV_SAMPLE_FMT_FLTP : AV_SAMPLE_FMT_S16;
  encoder->sample_rate = sound.sample_rate == 44100 && name != "libopus" ? 44100 : 48000;
  encoder->time_base = {1, encoder->sample_rate};
  av::av_channel_layout_default(&encoder->ch_layout, std::min(sound.ch_layout.nb_channels, 2));
  encoder->bit_rate = int64_t{kSoundBitsPerChannel} * encoder->ch_layout.nb_channels;
  av::Options options;
  if (name == "aac") options.set("aac_coder", "fast");
  av::check(container.open_encoder(*encoder, options), "encode its sound");
  return encoder;
}

/// Its samples run without a break from time 0: silence fills what the source lacks.
class EncodedSound final : public SoundTrack {
 public:
  EncodedSound(Container& container, Tap& tap, av::Owned<AVCodecContext> decoder,
               av::Owned<AVCodecContext> encoder, double origin)
      : tap_(tap),
        origin_(origin),
        decoder_(std::move(decoder)),
        encoder_(std::move(encoder)),
        waiting_(av::owned(av::av_audio_fifo_alloc(encoder_->sample_fmt, channels(), 1))),
        stream_(container, container.add_stream(*encoder_), encoder_->time_base) {}

  void advance(double seconds) override {
    limit_ = samples_in(seconds);
    for (const av::Owned<AVPacket>& packet : tap_.take_sound(origin_ + seconds)) {
      if (time_of(packet->pts + packet->duration) > -kPrimingSeconds) decode(packet.get());
    }
  }

  void finish(double seconds) override {
    advance(seconds);
    decode(nullptr);
    encode_whole_frames();
    if (const int64_t rest = std::min(end(), limit_) - encoded_; rest > 0)
      encode_waiting(static_cast<int>(rest));
    encode_samples(nullptr);
  }

 private:
  int channels() const { return encoder_->ch_layout.nb_channels; }
  int64_t samples_in(double seconds) const { return std::llround(seconds * encoder_->sample_rate); }
  double time_of(int64_t ticks) const {
    return static_cast<double>(ticks) * av_q2d(decoder_->pkt_timebase) - origin_;
  }
  int64_t end() const { return encoded_ + av::av_audio_fifo_size(waiting_.get()); }

  /// With no count, it has no memory yet.
  av::Owned<AVFrame> new_samples(int count) const {
    av::Owned<AVFrame> samples = av::owned(av::av_frame_alloc());
    samples->format = encoder_->sample_fmt;
    samples->sample_rate = encoder_->sample_rate;
    samples->nb_samples = count;
    av::av_channel_layout_default(&samples->ch_layout, channels());
    if (count > 0) av::check(av::av_frame_get_buffer(samples.get(), 0), "hold its sound");
    return samples;
  }

  /// A damaged packet is passed over.
  void decode(const AVPacket* packet) {
    if (av::avcodec_send_packet(decoder_.get(), packet) < 0) return;
    const av::Owned<AVFrame> decoded = av::owned(av::av_frame_alloc());
    while (av::avcodec_receive_frame(decoder_.get(), decoded.get()) >= 0) {
      if (const av::Owned<AVFrame> samples = resample(*decoded))
        place(*samples, decoded->best_effort_timestamp);
    }
  }

  av::Owned<AVFrame> resample(AVFrame& decoded) {
    if (decoded.ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
      av::av_channel_layout_default(&decoded.ch_layout, decoded.ch_layout.nb_channels);
    av::Owned<AVFrame> samples = new_samples(0);
    const auto convert = [&] {
      return av::swr_convert_frame(resampler_.get(), samples.get(), &decoded) >= 0;
    };
    if (resampler_ && convert()) return samples;
    // The first sound, or sound whose format has changed.
    resampler_ = av::owned(av::swr_alloc());
    return convert() ? std::move(samples) : nullptr;
  }

  void place(AVFrame& samples, int64_t ticks) {
    int64_t gap = ticks == AV_NOPTS_VALUE ? 0 : samples_in(time_of(ticks)) - end();
    if (end() > 0 && std::abs(gap) < samples_in(kSoundDriftSeconds)) gap = 0;
    while (gap > 0) {
      const int count = static_cast<int>(std::min<int64_t>(gap, encoder_->frame_size));
      const av::Owned<AVFrame> silence = new_samples(count);
      av::av_samples_set_silence(silence->data, 0, count, channels(), encoder_->sample_fmt);
      append(*silence);
      gap -= count;
    }
    if (-gap >= samples.nb_samples) return;
    const int early = static_cast<int>(-gap);
    samples.nb_samples -= early;
    if (early > 0) {
      av::av_samples_copy(samples.data, samples.data, 0, early, samples.nb_samples, channels(),
                          encoder_->sample_fmt);
    }
    append(samples);
  }

  void append(AVFrame& samples) {
    av::check(av::av_audio_fifo_write(waiting_.get(), reinterpret_cast<void**>(samples.data),
                                      samples.nb_samples),
              "hold its sound");
    encode_whole_frames();
  }

  void encode_whole_frames() {
    while (encoded_ + encoder_->frame_size <= std::min(end(), limit_))
      encode_waiting(encoder_->frame_size);
  }

  void encode_waiting(int count) {
    const av::Owned<AVFrame> samples = new_samples(count);
    av::av_audio_fifo_read(waiting_.get(), reinterpret_cast<void**>(samples->data), count);
    samples->pts = encoded_;
    encoded_ += count;
    encode_samples(samples.get());
  }

  void encode_samples(const AVFrame* samples) {
    encode(*encoder_, samples, [&](av::Owned<AVPacket> packet) { stream_.write(*packet); });
  }

  Tap& tap_;
  double origin_;
  av::Owned<AVCodecContext> decoder_;
  av::Owned<AVCodecContext> encoder_;
  av::Owned<SwrContext> resampler_;
  av::Owned<AVAudioFifo> waiting_;
  SoundStream stream_;
  /// In samples: how many have gone to the encoder, and how far the video is known to last.
  int64_t encoded_ = 0;
  int64_t limit_ = 0;
};

/// Null if there is none for this sound.
av::Owned<AVCodecContext> open_sound_decoder(const StreamFacts& facts) {
  const AVCodec* codec = av::avcodec_find_decoder(facts.sound->codec_id);
  if (codec == nullptr) return nullptr;
  av::Owned<AVCodecContext> decoder = av::owned(av::avcodec_alloc_context3(codec));
  decoder->pkt_timebase = facts.sound_time_base;
  const bool is_open = av::avcodec_parameters_to_context(decoder.get(), facts.sound.get()) >= 0 &&
                       av::avcodec_open2(decoder.get(), codec, nullptr) >= 0;
  return is_open ? std::move(decoder) : nullptr;
}

}  // namespace

std::unique_ptr<SoundTrack> add_sound_track(Container& container, Tap& tap, double origin) {
  const StreamFacts facts = tap.facts();
  if (!facts.sound) return nullptr;
  const AVCodecParameters& sound = *facts.sound;
  // A stream may be announced and have no packets.
  if (sound.sample_rate > 0 && sound.ch_layout.nb_channels > 0) {
    if (std::ranges::count(container.format().copied_sound, sound.codec_id) != 0)
      return std::make_unique<CopiedSound>(container, tap, facts, origin);
    if (av::Owned<AVCodecContext> decoder = open_sound_decoder(facts)) {
      return std::make_unique<EncodedSound>(container, tap, std::move(decoder),
                                            open_sound_encoder(container, sound), origin);
    }
  }
  log_warning(fmt::format("the video is written without sound, since FFmpeg cannot decode its {}",
                          av::avcodec_get_name(sound.codec_id)));
  return nullptr;
}

}  // namespace ocellus::media
