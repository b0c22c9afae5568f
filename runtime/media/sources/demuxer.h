// The packets of a file, a server or a camera.
#pragma once

#include <ocellus/error.h>

#include "graph/base/system/cameras.h"
#include "runtime/media/ffmpeg/handles.h"
#include "runtime/media/sources/byte_stream.h"
#include "runtime/media/sources/download.h"
#include "runtime/media/sources/feed.h"
#include "runtime/media/sources/locations.h"

namespace ocellus::media {

/// The server does not take the password. Asking again could lock the account.
struct LoginRefused : Error {
  using Error::Error;
};

class Demuxer {
 public:
  /// FFmpeg sees only the extension of `name`, and can open nothing beside the stream.
  Demuxer(ByteStream& stream, const std::string& name);
  /// Each wait ends with Stopped once `feed` is closed, and with an Error after a long silence.
  Demuxer(Location location, const Feed& feed);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;
  ~Demuxer() { closing_since_ = SteadyClock::now(); }

  /// Reads ahead for what the header leaves out, and chooses the video. Throws if there is none.
  void find_video();
  /// Null at the end.
  av::Owned<AVPacket> read();
  /// Makes read() throw Stopped, on another thread.
  void interrupt() { is_interrupted_ = true; }

  AVFormatContext& context() const { return *context_; }
  AVStream& video() const { return *video_; }
  bool is(std::string_view format) const { return context_->iformat->name == format; }
  bool is_camera() const { return location_.demuxer == os::camera_driver().demuxer; }
  /// Whether it has a length, in bytes or in seconds.
  bool has_end() const { return has_end_; }
  /// Whether packets come as fast as they are read, or in bursts, and not each at its time.
  bool outruns_time() const { return is("hls") || (has_end_ && context_->pb != nullptr); }
  /// If not, FFmpeg makes them up.
  bool has_timestamps() const;
  /// The file that is read. Null for a pipe, a server or a camera.
  const ByteStream* file() const {
    return stream_ != nullptr && stream_->size() ? stream_ : nullptr;
  }

 private:
  void open(const AVInputFormat* format, const std::string& url);
  void connect();
  /// For a callback: null if it fails.
  AVIOContext* connect_again();
  /// Refuses the formats that lead to other files.
  const AVInputFormat* probe(const std::string& hint);
  bool find_end() const;
  bool should_give_up();
  /// Throws what has made a callback fail, or else for a negative status.
  void check(int status);

  static int read_bytes(void* self, std::uint8_t* destination, int size);
  static std::int64_t seek_bytes(void* self, std::int64_t offset, int whence);
  static int open_nested(AVFormatContext* context, AVIOContext** opened, const char* url, int flags,
                         AVDictionary** options);

  ByteStream* stream_ = nullptr;
  Location location_;
  const Feed* feed_ = nullptr;
  std::atomic<bool> is_interrupted_ = false;
  std::exception_ptr failure_;  ///< Nothing may be thrown through FFmpeg's frames.
  SteadyClock::time_point last_heard_ = SteadyClock::now();
  std::int64_t bytes_heard_ = 0;
  double patience_ = 10;  ///< Seconds of silence.
  bool is_silent_ = false;
  std::optional<SteadyClock::time_point> closing_since_;
  bool has_end_ = true;
  AVIOInterruptCB interruption_{};
  decltype(AVFormatContext::io_open) open_plainly_ = nullptr;
  std::shared_ptr<AVIOContext> bytes_;
  std::optional<Download> download_;
  AVStream* video_ = nullptr;
  av::Owned<AVFormatContext> context_;  ///< Last, as closing it may call back.
};

}  // namespace ocellus::media
