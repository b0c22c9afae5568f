#pragma once

#include <filesystem>

#include "graph/base/replacement.h"
#include "tools/common/files/frame_stream.h"
#include "tools/common/video/ffmpeg.h"

namespace ocellus::cli {

/// Has FFmpeg encode pictures as an .mp4 file, which gets its name once it is whole.
class VideoWriter {
 public:
  /// Of `format`, the size and the rate count.
  VideoWriter(const std::filesystem::path& path, const StreamFormat& format);

  const std::filesystem::path& path() const { return path_; }
  /// RGB u8. One of another size is fitted between black bars.
  void write(const Tensor& picture);
  void finish();

 private:
  [[noreturn]] void give_up();

  std::filesystem::path path_;
  FrameSize size_;
  Replacement file_;
  bool has_frames_ = false;
  std::string error_;
  Ffmpeg process_;
};

}  // namespace ocellus::cli
