// Owners of FFmpeg's objects.
#pragma once

#include <memory>
#include <new>
#include <string>

#include "runtime/media/ffmpeg/api.h"

namespace ocellus::media::av {

struct Free {
  void operator()(AVAudioFifo* own) const { av::av_audio_fifo_free(own); }
  void operator()(AVCodecContext* own) const { av::avcodec_free_context(&own); }
  void operator()(AVCodecParameters* own) const { av::avcodec_parameters_free(&own); }
  /// A muxer's `pb` is left to its owner.
  void operator()(AVFormatContext* own) const {
    if (own->iformat != nullptr) return av::avformat_close_input(&own);
    av::avformat_free_context(own);
  }
  void operator()(AVFrame* own) const { av::av_frame_free(&own); }
  /// One that avio_alloc_context() has made, with its buffer.
  void operator()(AVIOContext* own) const {
    av::av_free(own->buffer);
    av::avio_context_free(&own);
  }
  void operator()(AVPacket* own) const { av::av_packet_free(&own); }
  void operator()(SwrContext* own) const { av::swr_free(&own); }
  void operator()(SwsContext* own) const { av::sws_freeContext(own); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Free>;

/// Takes the result of a function that allocates: `owned(av::av_frame_alloc())`.
template <class Object>
Owned<Object> owned(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return Owned<Object>(object);
}

/// Bytes that come from callbacks, which are given `opaque`. `seek` may be null.
inline Owned<AVIOContext> reading_context(void* opaque, decltype(AVIOContext::read_packet) read,
                                          decltype(AVIOContext::seek) seek) {
  constexpr int kBufferBytes = 1 << 16;
  auto* buffer = static_cast<unsigned char*>(av::av_malloc(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  return owned(av::avio_alloc_context(buffer, kBufferBytes, 0, opaque, read, nullptr, seek));
}

/// Options for a function that opens something.
class Options {
 public:
  Options() = default;
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;
  ~Options() {
    if (entries_ != nullptr) av::av_dict_free(&entries_);
  }

  void set(const char* name, const std::string& value) {
    if (av::av_dict_set(&entries_, name, value.c_str(), 0) < 0) throw std::bad_alloc();
  }
  /// The function removes those that it has used.
  AVDictionary** pointer() { return &entries_; }

 private:
  AVDictionary* entries_ = nullptr;
};

}  // namespace ocellus::media::av
