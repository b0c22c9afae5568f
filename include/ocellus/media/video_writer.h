#pragma once

#include <ocellus/media/source.h>

namespace ocellus::media {

/// Whether the extension is that of a video that VideoWriter writes, such as .mp4 or .mkv.
bool is_video_name(const std::filesystem::path& path);

/// Writes a video, whose format follows from its extension. Each frame is shown at its own time.
/// A thread encodes, and the file gets its name once it is whole.
class VideoWriter {
 public:
  explicit VideoWriter(const std::filesystem::path& path);
  /// With the sound and the pixels' aspect of `source`, which must not have been read yet. The
  /// writer does not need it to stay alive or in place.
  VideoWriter(const std::filesystem::path& path, Source& source);
  VideoWriter(VideoWriter&&) noexcept;
  VideoWriter& operator=(VideoWriter&&) noexcept;
  /// Finishes the video, if that has not been done. A failure then goes to the log.
  ~VideoWriter();

  /// Takes any format, and copies a frame that does not own its memory. The first frame gives the
  /// video's size; one of another size is fitted between black bars.
  void write(const Frame& frame);
  /// Without a frame, no file is written.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ocellus::media
