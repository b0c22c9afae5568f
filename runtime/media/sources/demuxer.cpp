#include "runtime/media/sources/demuxer.h"

#include <algorithm>
#include <cctype>
#include <thread>

#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "runtime/media/ffmpeg/log.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus::media {
namespace {

/// FFmpeg takes some names for protocols or patterns, and tells some formats only by an extension.
std::string harmless_name(const std::string& name) {
  const std::string extension = lower_case_extension(name);
  const auto is_plain = [](unsigned char c) { return c == '.' || std::isalnum(c) != 0; };
  return "input" + (std::ranges::all_of(extension, is_plain) ? extension : "");
}

/// Not a cover, nor a text file that FFmpeg would draw as a terminal does.
bool is_moving_picture(const AVStream& stream) {
  const AVCodecID codec = stream.codecpar->codec_id;
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0 && codec != AV_CODEC_ID_ANSI &&
         codec != AV_CODEC_ID_BINTEXT && codec != AV_CODEC_ID_XBIN && codec != AV_CODEC_ID_IDF;
}

/// A camera's packet lies in its driver's memory, which goes when the camera is closed.
av::Owned<AVPacket> in_own_memory(const AVPacket& packet) {
  auto copy = av::owned(av::av_packet_alloc());
  if (av::av_new_packet(copy.get(), packet.size) < 0 ||
      av::av_packet_copy_props(copy.get(), &packet) < 0)
    throw std::bad_alloc();
  std::copy_n(packet.data, packet.size, copy->data);
  return copy;
}

}  // namespace

Demuxer::Demuxer(ByteStream& stream, const std::string& name)
    : stream_(&stream), location_{.options = {{"protocol_whitelist", "none"}}} {
  bytes_ = av::reading_context(this, read_bytes, stream.size() ? seek_bytes : nullptr);
  const std::string hint = harmless_name(name);
  open(probe(hint), hint);
}

Demuxer::Demuxer(Location location, const Feed& feed)
    : location_(std::move(location)), feed_(&feed) {
  interruption_ = {[](void* self) -> int { return static_cast<Demuxer*>(self)->should_give_up(); },
                   this};
  const std::string& url = location_.url;
  if (location_.demuxer.empty()) {
    connect();
    const std::string hint = harmless_name(url.substr(0, url.find_first_of("?#")));
    const AVInputFormat* format = probe(hint);
    const bool is_playlist = std::string_view(format->name) == "hls";
    // A playlist's next segment may be 10 s in coming.
    if (is_playlist) patience_ *= 3;
    if (std::string_view(format->name).starts_with("mov,") && bytes_->seekable == 0 &&
        av::avio_size(bytes_.get()) > 0)
      download_.emplace(*bytes_, [this] { return connect_again(); });
    open(format, is_playlist ? url : hint);
  } else if (const AVInputFormat* format = av::av_find_input_format(location_.demuxer.c_str())) {
    open(format, url);
  } else {
    fail(ErrorCode::Unsupported, "this FFmpeg was built without {}", location_.demuxer);
  }
  has_end_ = find_end();
}

void Demuxer::connect() {
  bytes_.reset();
  closing_since_.reset();
  av::Options options;
  for (const auto& [name, value] : location_.connection_options) options.set(name.c_str(), value);
  AVIOContext* opened = nullptr;
  check(av::avio_open2(&opened, location_.url.c_str(), AVIO_FLAG_READ, &interruption_,
                       options.pointer()));
  bytes_.reset(opened, [this](AVIOContext* own) {
    closing_since_ = SteadyClock::now();
    av::avio_closep(&own);
  });
}

AVIOContext* Demuxer::connect_again() {
  try {
    connect();
  } catch (...) {
    failure_ = std::current_exception();
  }
  return bytes_.get();
}

const AVInputFormat* Demuxer::probe(const std::string& hint) {
  const AVInputFormat* format = nullptr;
  check(av::av_probe_input_buffer2(bytes_.get(), &format, hint.c_str(), nullptr, 0, 0));
  const std::string_view name = format->name;
  if (name == "concat" || name == "dash" || name == "imf" || name == "sdp" ||
      (name == "hls" && stream_ != nullptr))
    fail(ErrorCode::Unsupported, "it is a playlist ({}), which is not followed", name);
  return format;
}

void Demuxer::open(const AVInputFormat* format, const std::string& url) {
  av::Options options;
  for (const auto& [name, value] : location_.options) options.set(name.c_str(), value);
  AVFormatContext* context = av::owned(av::avformat_alloc_context()).release();
  context->pb = download_ ? download_->bytes() : bytes_.get();
  context->interrupt_callback = interruption_;
  context->opaque = this;
  open_plainly_ = std::exchange(context->io_open, open_nested);
  context->video_codec_id = location_.codec;
  // A camera does not ask whether to give up.
  if (is_camera()) context->flags |= AVFMT_FLAG_NONBLOCK;
  // A failure frees the context.
  const int status = av::avformat_open_input(&context, url.c_str(), format, options.pointer());
  context_.reset(context);
  check(status);
}

bool Demuxer::find_end() const {
  // Some cameras name a huge length for a stream that has none.
  constexpr int64_t kLeastMadeUpLength = 1'000'000'000;
  const int64_t bytes = bytes_ && !is("hls") ? av::avio_size(bytes_.get()) : 0;
  if (bytes > 0) return bytes < kLeastMadeUpLength || !is("mpjpeg");
  return context_->duration > 0 ||
         std::ranges::any_of(std::span(context_->streams, context_->nb_streams),
                             [](const AVStream* stream) { return stream->duration > 0; });
}

void Demuxer::find_video() {
  const auto streams = [&] { return std::span(context_->streams, context_->nb_streams); };
  for (const AVStream* stream : streams())
    check_picture_size(stream->codecpar->height, stream->codecpar->width);
  // These name their codec, and frames that were read ahead would lose the time of their arrival.
  if (!is_camera() && !is("mpjpeg")) {
    if (!has_end_) context_->max_analyze_duration = AV_TIME_BASE / 2;
    last_heard_ = SteadyClock::now();
    // If it fails, the decoder may still succeed, or else has the better message.
    av::avformat_find_stream_info(context_.get(), nullptr);
    check(0);
  }
  for (AVStream* stream : streams()) {
    // An animated AVIF starts with a still picture.
    const bool is_better = video_ == nullptr || (video_->nb_frames == 1 && stream->nb_frames > 1);
    if (is_better && is_moving_picture(*stream)) video_ = stream;
  }
  if (video_ == nullptr) fail(ErrorCode::Io, "FFmpeg finds no video in it");
  check_picture_size(video_->codecpar->height, video_->codecpar->width);
}

av::Owned<AVPacket> Demuxer::read() {
  constexpr std::chrono::milliseconds kBetweenTries(2);
  auto packet = av::owned(av::av_packet_alloc());
  last_heard_ = SteadyClock::now();
  int status = 0;
  while ((status = av::av_read_frame(context_.get(), packet.get())) == AVERROR(EAGAIN) &&
         !should_give_up())
    std::this_thread::sleep_for(kBetweenTries);
  if (status >= 0) return is_camera() ? in_own_memory(*packet) : std::move(packet);
  if (status == AVERROR_EOF) status = bytes_ && bytes_->error != AVERROR_EOF ? bytes_->error : 0;
  // A reply that has no length ends with its connection.
  if (status == AVERROR(EIO) && stream_ == nullptr && bytes_ && !is("hls") &&
      av::avio_size(bytes_.get()) <= 0)
    status = 0;
  check(status);
  return nullptr;
}

bool Demuxer::has_timestamps() const {
  return (context_->iformat->flags & AVFMT_NOTIMESTAMPS) == 0 && !is("h264") && !is("hevc") &&
         !std::string_view(context_->iformat->name).ends_with("_pipe");
}

bool Demuxer::should_give_up() {
  if (feed_ == nullptr) return false;
  // A camera that is not told of the end keeps the session, of which it has few.
  constexpr double kSecondsToClose = 0.1;
  const SteadyClock::time_point now = SteadyClock::now();
  if (closing_since_) return seconds_between(*closing_since_, now) > kSecondsToClose;
  if (bytes_ && std::exchange(bytes_heard_, bytes_->bytes_read) != bytes_->bytes_read)
    last_heard_ = now;
  is_silent_ = is_silent_ || seconds_between(last_heard_, now) > patience_;
  return is_silent_ || is_interrupted_ || feed_->is_closed();
}

void Demuxer::check(int status) {
  if (failure_) std::rethrow_exception(failure_);
  if (is_interrupted_) throw Stopped("the source is closed");
  if (feed_ != nullptr) feed_->check_open();
  if (is_silent_) fail(ErrorCode::Io, "it has been silent for {} s", patience_);
  if (status == AVERROR_HTTP_UNAUTHORIZED || status == AVERROR_HTTP_FORBIDDEN) {
    throw LoginRefused(ErrorCode::Io,
                       "the server refuses the user or the password: " + av::describe(status));
  }
  av::check(status, "read it");
}

int Demuxer::read_bytes(void* self, std::uint8_t* destination, int size) {
  Demuxer& own = *static_cast<Demuxer*>(self);
  try {
    const size_t count =
        own.stream_->read_some(std::as_writable_bytes(std::span(destination, size)));
    return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
  } catch (...) {
    own.failure_ = std::current_exception();
    return AVERROR_EXIT;
  }
}

int64_t Demuxer::seek_bytes(void* self, int64_t offset, int whence) {
  ByteStream& stream = *static_cast<Demuxer*>(self)->stream_;
  if (whence == AVSEEK_SIZE) return stream.size().value_or(-1);
  // No file is so long, and the sum with a count of bytes must not overflow.
  constexpr int64_t kFarthest = int64_t{1} << 60;
  if (whence != SEEK_SET || offset < 0 || offset > kFarthest) return AVERROR(EINVAL);
  stream.seek(offset);
  return offset;
}

int Demuxer::open_nested(AVFormatContext* context, AVIOContext** opened, const char* url, int flags,
                         AVDictionary** options) {
  Demuxer* own = static_cast<Demuxer*>(context->opaque);
  if (own == nullptr || own->stream_ != nullptr || options == nullptr) return AVERROR(EPERM);
  // FFmpeg does not pass tls_verify on to a playlist's segments.
  for (const auto& [name, value] : own->location_.connection_options) {
    if (av::av_dict_set(options, name.c_str(), value.c_str(), 0) < 0) return AVERROR(ENOMEM);
  }
  return own->open_plainly_(context, opened, url, flags, options);
}

}  // namespace ocellus::media
