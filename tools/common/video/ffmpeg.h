// The program ffmpeg, as a child process. No shell comes between.
#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace ocellus::cli {

/// A line of its log.
struct FfmpegLine {
  std::string text;  ///< Without the marks in front.
  bool is_error = false;
};

class Ffmpeg {
 public:
  /// `on_line` is called on another thread.
  Ffmpeg(const std::vector<std::string>& arguments, std::function<void(const FfmpegLine&)> on_line);
  Ffmpeg(const Ffmpeg&) = delete;
  Ffmpeg& operator=(const Ffmpeg&) = delete;
  /// Kills it, if it has not been waited for.
  ~Ffmpeg();

  /// A socket, whose other end is its standard input and output.
  int channel() const { return channel_; }
  /// To its standard input. False if it takes no more.
  bool send(std::span<const std::byte> bytes) const;
  void end_input() const;
  /// Ends its input, and waits for it and for the last of its log. Whether it has succeeded.
  bool wait();

 private:
  pid_t process_ = 0;
  int channel_ = -1;
  int status_ = 0;
  std::thread listener_;
};

}  // namespace ocellus::cli
