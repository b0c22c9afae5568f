// The file that a video's packets go into.
#pragma once

#include <filesystem>
#include <span>

#include "graph/base/replacement.h"
#include "runtime/media/ffmpeg/handles.h"
#include "runtime/media/ffmpeg/log.h"

namespace ocellus::media {

/// What a kind of file holds, as far as common players go.
struct ContainerFormat {
  const char* extension;
  const char* muxer;
  std::span<const AVCodecID> copied_sound;
  const char* sound_encoder = "aac";
  bool is_webm = false;
  /// Whether it states the colour matrix itself, where the codec does not.
  bool has_matrix_tag = true;
  /// Whether it can hide what comes before time 0, such as the samples that prime a decoder.
  bool has_edit_list = false;
  /// Whether a frame's time can only be a multiple of the period.
  bool has_fixed_rate = false;
};

/// Null unless the extension is a video's.
const ContainerFormat* find_container_format(const std::filesystem::path& path);

/// The file takes the place of `path` in commit(), and is otherwise removed.
class Container {
 public:
  explicit Container(const std::filesystem::path& path);
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container();

  const ContainerFormat& format() const { return format_; }
  /// Opens an encoder for this file. Gives FFmpeg's status.
  int open_encoder(AVCodecContext& encoder, av::Options& options) const;
  AVStream& add_stream(const AVCodecContext& encoder);
  AVStream& add_stream(const AVCodecParameters& parameters, AVRational time_base);

  /// Call it once the streams have been added.
  void start();
  /// Empties `packet`, whose times are in `time_base`.
  void write(AVPacket& packet, AVRational time_base, const AVStream& stream);
  void commit();

 private:
  AVStream& new_stream(AVRational time_base);

  const ContainerFormat& format_;
  Replacement file_;
  av::Owned<AVFormatContext> muxer_;
};

/// Gives `input` to an encoder, or ends it with null, and calls `take` with each packet that comes.
template <class Take>
void encode(AVCodecContext& encoder, const AVFrame* input, const Take& take) {
  av::check(av::avcodec_send_frame(&encoder, input), "encode it");
  while (true) {
    av::Owned<AVPacket> packet = av::owned(av::av_packet_alloc());
    const int status = av::avcodec_receive_packet(&encoder, packet.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
    av::check(status, "encode it");
    take(std::move(packet));
  }
}

}  // namespace ocellus::media
