#include "runtime/media/sources/decoder.h"

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus::media {

bool has_only_key_frames(const AVStream& stream) {
  const AVCodecDescriptor* codec = av::avcodec_descriptor_get(stream.codecpar->codec_id);
  // Interlaced Motion JPEG may have a packet for each field.
  return codec != nullptr && (codec->props & AV_CODEC_PROP_INTRA_ONLY) != 0 &&
         (codec->id != AV_CODEC_ID_MJPEG || stream.codecpar->field_order <= AV_FIELD_PROGRESSIVE);
}

Decoder::Decoder(const AVStream& stream, av::Log& log, std::int64_t threads, bool low_delay) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* kind = av::avcodec_find_decoder(id);
  if (kind == nullptr)
    fail(ErrorCode::Unsupported, "this FFmpeg has no decoder for {}", av::avcodec_get_name(id));
  codec_ = av::owned(av::avcodec_alloc_context3(kind));
  av::check(av::avcodec_parameters_to_context(codec_.get(), stream.codecpar), "decode it");
  log.follow(*codec_);
  codec_->pkt_timebase = stream.time_base;
  codec_->max_pixels = kMaxPixels;
  codec_->thread_count = static_cast<int>(threads);
  av::Options options;
  if (low_delay) {
    codec_->thread_type = FF_THREAD_SLICE;
    options.set("max_frame_delay", "1");  // Of AV1.
  }
  // Its levels are linear, and a network expects those of sRGB.
  if (id == AV_CODEC_ID_EXR) options.set("apply_trc", "iec61966_2_1");
  av::check(av::avcodec_open2(codec_.get(), kind, options.pointer()), "decode it");
}

int Decoder::decode(const AVPacket* packet, const std::function<void(av::Owned<AVFrame>)>& take) {
  // Each thread may hold a failure, but a decoder that gives nothing else must not be asked
  // forever.
  constexpr int kMostFailures = 64;
  // An empty packet would stand for the end.
  if (packet != nullptr && packet->size == 0) return 0;
  int worst = av::avcodec_send_packet(codec_.get(), packet);
  for (int failures = 0; failures < kMostFailures;) {
    auto frame = av::owned(av::av_frame_alloc());
    const int status = av::avcodec_receive_frame(codec_.get(), frame.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) break;
    if (status < 0) {
      worst = status;
      ++failures;
      continue;
    }
    if (frame->decode_error_flags != 0) worst = AVERROR_INVALIDDATA;
    take(std::move(frame));
  }
  return worst;
}

}  // namespace ocellus::media
