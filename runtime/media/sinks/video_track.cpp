#include "runtime/media/sinks/video_track.h"

#include <algorithm>
#include <cmath>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/sources/colours.h"

namespace ocellus::media {
namespace {

/// A player can seek to a key frame at once.
constexpr double kSecondsBetweenKeyFrames = 2;
/// For the one encoder that has no constant quality.
constexpr double kBitsPerPixel = 0.15;

struct VideoCodec {
  const char* name;
  const char* options;
  bool takes_nv12 = false;
  /// Whether its stream states the matrix and the range.
  bool has_colour_tags = true;
  bool needs_bit_rate = false;
};

// The options give each about the same quality in the least time: see docs/performance.md.
constexpr auto kUsualCodecs = std::to_array<VideoCodec>({
    {.name = "libx264", .options = "preset=ultrafast;crf=24", .takes_nv12 = true},
    {.name = "libopenh264", .options = "", .needs_bit_rate = true},
    {.name = "mpeg4",
     .options = "flags=+qscale;global_quality=3*QP2LAMBDA",
     .has_colour_tags = false},
});
constexpr auto kWebmCodecs = std::to_array<VideoCodec>({
    {.name = "libvpx-vp9",
     .options = "deadline=realtime;cpu-used=8;row-mt=1;lag-in-frames=0;crf=32;b=0"},
});

PictureLayout video_layout(const PictureLayout& first, const VideoCodec& codec,
                           const ContainerFormat& format) {
  PictureLayout video = first;
  const bool stays_nv12 = first.format == AV_PIX_FMT_NV12 && codec.takes_nv12;
  video.format = stays_nv12 ? AV_PIX_FMT_NV12 : AV_PIX_FMT_YUV420P;
  // What the file cannot state becomes what players assume.
  const bool has_matrix = first.matrix != AVCOL_SPC_UNSPECIFIED;
  if (!has_matrix || !codec.has_colour_tags) video.range = AVCOL_RANGE_MPEG;
  if (!has_matrix || !(codec.has_colour_tags || format.has_matrix_tag))
    video.matrix = colour_space_of(matrix_by_size({first.width, first.height}));
  return video;
}

void set_picture_layout(AVCodecContext& encoder, const PictureLayout& layout) {
  encoder.width = layout.width;
  encoder.height = layout.height;
  encoder.pix_fmt = layout.format;
  encoder.color_range = layout.range;
  encoder.colorspace = layout.matrix;
  encoder.color_primaries = AVCOL_PRI_BT709;
  encoder.color_trc = AVCOL_TRC_BT709;
  if (layout.matrix == AVCOL_SPC_SMPTE170M) encoder.color_primaries = AVCOL_PRI_SMPTE170M;
  if (layout.matrix == AVCOL_SPC_BT2020_NCL) encoder.color_primaries = AVCOL_PRI_BT2020;
}

}  // namespace

VideoTrack::VideoTrack(Container& container, const PictureLayout& first, Timing timing,
                       AVRational aspect, av::Log& log)
    : container_(container) {
  std::span<const VideoCodec> codecs = kUsualCodecs;
  if (container.format().is_webm) codecs = kWebmCodecs;
  std::string refusal = fmt::format("this FFmpeg lacks the encoder {}", codecs.back().name);
  for (const VideoCodec& codec : codecs) {
    const AVCodec* found = av::avcodec_find_encoder_by_name(codec.name);
    if (found == nullptr) continue;
    const PictureLayout layout = video_layout(first, codec, container.format());
    fitter_.emplace(layout);
    encoder_ = av::owned(av::avcodec_alloc_context3(found));
    log.follow(*encoder_);
    set_picture_layout(*encoder_, layout);
    encoder_->sample_aspect_ratio = aspect;
    encoder_->time_base = timing.tick;
    encoder_->framerate = timing.rate;
    const double rate = av_q2d(timing.rate);
    encoder_->gop_size = std::clamp(static_cast<int>(kSecondsBetweenKeyFrames * rate), 12, 240);
    encoder_->max_b_frames = 0;  // So packets come in the order in which they are shown.
    encoder_->thread_count = 0;
    if (codec.needs_bit_rate)
      encoder_->bit_rate = std::llround(kBitsPerPixel * layout.width * layout.height * rate);
    av::Options options;
    av::check(av::av_dict_parse_string(options.pointer(), codec.options, "=", ";", 0), "encode it");
    const int status = container.open_encoder(*encoder_, options);
    if (status < 0) {
      // Fedora's OpenH264 is a stub until the user installs Cisco's.
      refusal = fmt::format("FFmpeg cannot encode frames of {} x {}: {}", first.width, first.height,
                            av::describe(status));
      continue;
    }
    log_debug(fmt::format("the video's encoder is {}", codec.name));
    stream_ = &container.add_stream(*encoder_);
    stream_->sample_aspect_ratio = encoder_->sample_aspect_ratio;
    stream_->avg_frame_rate = timing.rate;
    return;
  }
  fail(ErrorCode::Unsupported, "{}", refusal);
}

void VideoTrack::write(av::Owned<AVFrame> picture, std::int64_t at) {
  picture = fitter_->fit(std::move(picture));
  picture->pts = at;
  picture->quality = encoder_->global_quality;
  picture->sample_aspect_ratio = encoder_->sample_aspect_ratio;
  encode_picture(picture.get());
}

void VideoTrack::finish(std::int64_t end) {
  encode_picture(nullptr);
  write_last(end);
}

void VideoTrack::encode_picture(const AVFrame* picture) {
  encode(*encoder_, picture, [&](av::Owned<AVPacket> packet) {
    write_last(packet->pts);
    last_ = std::move(packet);
  });
}

void VideoTrack::write_last(std::int64_t end) {
  if (!last_) return;
  last_->duration = end - last_->pts;
  container_.write(*last_, encoder_->time_base, *stream_);
}

}  // namespace ocellus::media
