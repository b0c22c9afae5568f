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
  // showinfo logs each frame as it was decoded, so a camera is opened only once.
  words.insert(words.end(),
               {"-map", "0:V:0", "-vf", "showinfo=checksum=0,scale,format=yuv420p|yuvj420p",
                "-fps_mode", "passthrough", "-f", "yuv4mpegpipe", "pipe:1"});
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
  std::optional<YuvMatrix> matrix() {
    std::unique_lock lock(mutex_);
    started_.wait_for(lock, std::chrono::seconds(5), [&] { return has_started_; });
    if (space_ == "bt709" || space_ == "smpte240m") return YuvMatrix::Bt709;
    if (space_.starts_with("bt2020")) return YuvMatrix::Bt2020;
    if (space_ == "bt470bg" || space_ == "smpte170m" || space_ == "fcc") return YuvMatrix::Bt601;
    // FFmpeg converts RGB by BT.601, and that is the default of a USB camera at any size.
    if (holds_rgb(pixels_) || is_camera(name_)) return YuvMatrix::Bt601;
    return std::nullopt;
  }

  void finish() {
    const bool has_succeeded = process_.wait();
    if (has_succeeded && (is_live_ || last_error_.empty())) return;
    if (frames_ == 0) fail(ErrorCode::Io, "FFmpeg cannot read it: {}", errors());
    fail(ErrorCode::Io,
         "the video is damaged or cut short; FFmpeg has read {} frames, and says: {}", frames_,
         errors());
  }

 private:
  std::string errors() const {
    if (last_error_.empty()) return "it has stopped without a message";
    return first_error_ == last_error_ ? last_error_ : first_error_ + "; " + last_error_;
  }

  void hear(const FfmpegLine& line) {
    const std::lock_guard lock(mutex_);
    if (line.is_error) {
      last_error_ = address_.empty() ? line.text : without_secrets(line.text, address_);
      if (first_error_.empty()) first_error_ = last_error_;
      if (is_live_ && frames_ > 0 && !std::exchange(has_warned_, true))
        log_warning(fmt::format("{}: a frame is damaged: {}", name_, last_error_));
    } else if (line.text.starts_with("n:")) {
      if (frames_ == 0) pixels_ = value_in(line.text, " fmt:");
      note_frame(value_in(line.text, " s:"));
    } else if (line.text.starts_with("Output #0")) {
      has_started_ = true;
      started_.notify_all();
    }
    if (space_.empty()) space_ = value_in(line.text, "color_space:");
  }

  void note_frame(const std::string& size) {
    if (frames_ == 0) first_size_ = size_ = size;
    if (std::exchange(size_, size) != size) {
      log_warning(
          fmt::format("{}: the size changes to {} at frame {}; results stay in the pixels of {}",
                      name_, size, frames_, first_size_));
    }
    ++frames_;
  }

  const std::string name_;
  const std::string address_;
  const bool is_live_;
  std::mutex mutex_;
  std::condition_variable started_;
  bool has_started_ = false;
  bool has_warned_ = false;
  int64_t frames_ = 0;
  std::string pixels_;
  std::string space_;
  std::string first_size_;
  std::string size_;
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
  FrameStream stream(decoder->open_frames(), std::nullopt, [decoder] { decoder->finish(); });
  stream.set_matrix(decoder->matrix());
  return stream;
}

}  // namespace ocellus::cli
