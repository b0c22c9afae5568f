#include "tools/common/video/video_reader.h"

#include <fcntl.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "graph/base/fail.h"
#include "graph/base/files.h"
#include "graph/base/log.h"
#include "tools/common/video/addresses.h"
#include "tools/common/video/ffmpeg.h"

namespace ocellus::cli {
namespace {

constexpr std::array<std::string_view, 14> kVideoExtensions = {
    ".avi", ".flv", ".h264", ".h265", ".hevc", ".m4v",  ".mkv",
    ".mov", ".mp4", ".mpeg", ".mpg",  ".ts",   ".webm", ".wmv"};

bool is_camera(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(name, ignored).string().starts_with("/dev/video");
}

/// A name always stands behind a protocol, or is an absolute path, so it cannot pass for an option
/// or for another protocol.
std::vector<std::string> arguments_for(const std::string& name) {
  std::vector<std::string> words = {"-protocol_whitelist", "file", "-i", "file:" + name};
  if (is_camera(name)) words = {"-f", "v4l2", "-i", std::filesystem::absolute(name)};
  if (is_address(name)) {
    words = {"-f",
             "concat",
             "-safe",
             "0",
             "-auto_convert",
             "0",
             "-protocol_whitelist",
             "pipe,tcp,tls,rtp,udp",
             "-i",
             "pipe:0"};
  }
  // Y4M cannot change its size, so the frames come raw, and showinfo describes each: as it was
  // decoded, and as it is sent. Their times are replaced, as a repeated one would be an error.
  words.insert(
      words.end(),
      {"-map", "0:V:0", "-vf",
       "showinfo=checksum=0,scale,format=yuv420p|yuvj420p,showinfo=checksum=0", "-fps_mode",
       "passthrough", "-noautoscale", "-bsf:v", "setts=ts=N", "-f", "rawvideo", "pipe:1"});
  return words;
}

/// Any user can read a program's arguments, so an address goes to FFmpeg's standard input, as a
/// playlist of one entry. The time is in microseconds.
std::string playlist_for(const std::string& address) {
  std::string quoted;
  for (const char letter : address) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return fmt::format("file '{}'\noption rtsp_transport tcp\noption timeout 10000000\n", quoted);
}

/// Whether FFmpeg's name for a format of pixels is one of colours that are not YUV.
bool holds_rgb(std::string_view format) {
  return std::ranges::any_of(std::array{"rgb", "bgr", "gbr", "pal8", "bayer", "xyz"},
                             [&](const char* part) { return format.find(part) != format.npos; });
}

/// The word that follows `key`.
std::string value_in(const std::string& line, std::string_view key) {
  const size_t place = line.find(key);
  if (place == std::string::npos) return "";
  const size_t start = place + key.size();
  return line.substr(start, line.find(' ', start) - start);
}

/// What showinfo says of a frame.
struct FrameNotes {
  std::string pixels;
  std::string range;
  std::string space;
};

std::optional<YuvMatrix> matrix_of(const FrameNotes& decoded) {
  const std::string& space = decoded.space;
  if (space == "bt709" || space == "smpte240m") return YuvMatrix::Bt709;
  if (space.starts_with("bt2020")) return YuvMatrix::Bt2020;
  // FFmpeg converts RGB by BT.601.
  if (space == "bt470bg" || space == "smpte170m" || space == "fcc" || holds_rgb(decoded.pixels))
    return YuvMatrix::Bt601;
  return std::nullopt;
}

std::optional<YuvRange> range_of(const FrameNotes& sent) {
  if (sent.range == "pc" || sent.pixels == "yuvj420p") return YuvRange::Full;
  return sent.range == "tv" ? std::optional(YuvRange::Limited) : std::nullopt;
}

class Decoder {
 public:
  Decoder(const std::string& name, const std::string& address)
      : name_(name),
        address_(address.empty() ? "" : checked_rtsp_address(address)),
        is_live_(!address.empty() || is_camera(name)),
        process_(arguments_for(name), [this](const FfmpegLine& line) { hear(line); }) {
    if (address_.empty()) return;
    // If it has failed already, its log says why.
    process_.send(bytes_of(playlist_for(address_)));
    process_.end_input();
  }

  FrameStream::File open_frames() const {
    FrameStream::File file(fdopen(fcntl(process_.channel(), F_DUPFD_CLOEXEC, 0), "rb"),
                           std::fclose);
    if (!file) fail(ErrorCode::Io, "cannot read from ffmpeg");
    return file;
  }

  /// Once the first frame is on its way.
  StreamFormat format() {
    StreamFormat format{.size = size_of(0)};
    std::unique_lock lock(mutex_);
    wait_until(lock, [&] { return colour_lines_ >= first_.size(); });
    format.range = range_of(first_[1]);
    format.matrix = matrix_of(first_[0]);
    // That is the default of a USB camera, at any size.
    if (!format.matrix && is_camera(name_)) format.matrix = YuvMatrix::Bt601;
    std::pair<long, long> rate;
    if (std::sscanf(rate_.c_str(), "%ld/%ld", &rate.first, &rate.second) == 2 && rate.first > 0 &&
        rate.second > 0)
      format.rate = rate;
    return format;
  }

  /// Of a frame that is on its way.
  FrameSize size_of(int64_t number) {
    std::unique_lock lock(mutex_);
    wait_until(lock, [&] { return frames() > number; });
    return std::prev(sizes_.upper_bound(number))->second;
  }

  void finish() {
    const bool has_succeeded = process_.wait();
    if (has_succeeded && (is_live_ || last_error_.empty())) return;
    if (frames() == 0) fail(ErrorCode::Io, "FFmpeg cannot read it: {}", errors());
    fail(ErrorCode::Io,
         "the video is damaged or cut short; FFmpeg has read {} frames, and says: {}", frames(),
         errors());
  }

 private:
  int64_t frames() const { return frame_lines_ / 2; }

  /// For lines that FFmpeg has written already, which are therefore not long in coming.
  void wait_until(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_heard) {
    if (!heard_.wait_for(lock, std::chrono::minutes(1), is_heard))
      fail(ErrorCode::Io, "FFmpeg has sent a frame without describing it");
  }

  std::string errors() const {
    if (last_error_.empty()) return "it has stopped without a message";
    return first_error_ == last_error_ ? last_error_ : first_error_ + "; " + last_error_;
  }

  void hear(const FfmpegLine& line) {
    const std::lock_guard lock(mutex_);
    // That line only repeats the playlist.
    if (line.is_error && !line.text.starts_with("Impossible to open")) {
      last_error_ = address_.empty() ? line.text : without_secrets(line.text, address_);
      if (last_error_.starts_with("pipe:0: ")) last_error_.erase(0, last_error_.find(' ') + 1);
      if (first_error_.empty()) first_error_ = last_error_;
      if (is_live_ && frames() > 0 && !std::exchange(has_warned_, true))
        log_warning(fmt::format("{}: a frame is damaged: {}", name_, last_error_));
    }
    note(line.text);
    heard_.notify_all();
  }

  /// Another thread of FFmpeg's may have begun the line.
  void note(const std::string& text) {
    const std::optional<FrameSize> size = parse_frame_size(value_in(text, " s:"));
    if (size && text.find(" pts_time:") != std::string::npos) {
      if (frame_lines_ < std::ssize(first_))
        first_.at(frame_lines_).pixels = value_in(text, " fmt:");
      const FrameSize last = sizes_.empty() ? FrameSize{0, 0} : sizes_.rbegin()->second;
      if (last.width != size->width || last.height != size->height) sizes_[frames()] = *size;
      ++frame_lines_;
    }
    if (colour_lines_ < first_.size() && text.find("color_range:") != std::string::npos) {
      FrameNotes& notes = first_.at(colour_lines_++);
      notes.range = value_in(text, "color_range:");
      notes.space = value_in(text, "color_space:");
    }
    if (rate_.empty()) rate_ = value_in(text, ", frame_rate: ");
  }

  const std::string name_;
  const std::string address_;
  const bool is_live_;
  std::mutex mutex_;
  std::condition_variable heard_;
  bool has_warned_ = false;
  int64_t frame_lines_ = 0;  ///< Two for each frame.
  size_t colour_lines_ = 0;
  std::array<FrameNotes, 2> first_;     ///< The first frame, as it was decoded and as it is sent.
  std::map<int64_t, FrameSize> sizes_;  ///< By the number of the frame at which each starts.
  std::string rate_;
  std::string first_error_;
  std::string last_error_;
  Ffmpeg process_;  ///< Last, as its thread uses the rest.
};

}  // namespace

bool is_video(const std::string& name) {
  return is_address(name) || is_camera(name) ||
         std::ranges::count(kVideoExtensions, lower_case_extension(name)) > 0;
}

FrameStream open_video(const std::string& name, const std::string& address) {
  const auto decoder = std::make_shared<Decoder>(name, address);
  FrameStream::File file = decoder->open_frames();
  if (!has_more(file.get())) {
    decoder->finish();
    fail(ErrorCode::Io, "the stream is empty");
  }
  return {std::move(file), decoder->format(), [decoder] { decoder->finish(); },
          [decoder](int64_t number) { return decoder->size_of(number); }};
}

}  // namespace ocellus::cli
