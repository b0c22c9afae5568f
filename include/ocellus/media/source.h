// Where frames come from.
#pragma once

#include <ocellus/media/frame.h>

#include <concepts>
#include <filesystem>
#include <functional>

namespace ocellus::media {

struct SourceOptions {
  /// Gives only the frames whose number is a multiple of this.
  std::int64_t every = 1;
  /// Of raw frames; or what to ask a camera for.
  std::optional<PixelFormat> format;
  std::optional<FrameSize> size;
  /// Frames in a second: of raw frames and folders, where it is 25 by default; or what to ask a
  /// camera for.
  std::optional<double> rate;
  /// What to ask a USB camera for, by FFmpeg's name, such as "mjpeg" or "yuyv422".
  std::string camera_format;
  /// These override what the source says.
  std::optional<YuvMatrix> matrix;
  std::optional<YuvRange> range;
  /// What the model was converted for. It holds where neither the source nor the options say.
  FrameSource usual;
  /// Whether the source is live. By default cameras are, and so is an address that has no length.
  std::optional<bool> live;
  /// A live source that is lost is tried again for so many seconds. 0 gives up at once.
  double reconnect_seconds = 60;
  /// Whether a server's certificate must be valid, by `ca_file` or else by the system's store.
  bool verify_tls = true;
  std::filesystem::path ca_file;
  /// Whether a folder's own pictures are followed by those of the folders in it, at any depth.
  bool subfolders = true;
  /// Sub-folders to pass over, such as one that results are written to.
  std::vector<std::filesystem::path> excluded_folders;
};

/// A video file, a picture, a folder of pictures, a camera, an RTSP or HTTP address, or raw or Y4M
/// frames from a file, a pipe or "-". A thread reads ahead from the first call of next() or
/// is_ready(). A file gives every frame, and a live source the newest.
class Source {
 public:
  /// Throws if a file cannot be opened. It waits for no camera, server or pipe: next() reports
  /// those.
  explicit Source(const std::string& name, const SourceOptions& options = {});
  /// On Windows a path does not convert to a string.
  template <std::same_as<std::filesystem::path> Path>
  explicit Source(const Path& file, const SourceOptions& options = {})
      : Source(file.string(), options) {}
  Source(Source&&) noexcept;
  Source& operator=(Source&&) noexcept;
  ~Source();

  /// Waits for a frame. Nothing at the end, or after close(). If the source is damaged, cut short
  /// or lost for good, it throws once, after the frames that could be read.
  std::optional<Frame> next();
  /// Whether next() would return at once.
  bool is_ready();
  /// `listener` is called on another thread whenever is_ready() may have become true.
  void on_ready(std::function<void()> listener);
  /// Ends the source promptly. Any thread may call it.
  void close();

  /// For messages: of an address, only the scheme and the host.
  const std::string& name() const;
  /// Of an address, it is known once next() has given a frame.
  bool is_live() const;
  /// How many frames next() will give, if the source says. It may be an estimate.
  std::optional<std::int64_t> frame_count() const;

 private:
  friend struct SourceAccess;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ocellus::media
