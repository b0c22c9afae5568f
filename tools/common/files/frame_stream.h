// Uncompressed video from a file or a pipe: Y4M, or raw frames one after another.
#pragma once

#include <cstdio>
#include <future>

#include "runtime/import/frames.h"

namespace ocellus {

struct StreamFormat {
  PixelFormat pixels = PixelFormat::I420;
  FrameSize size;
  // If the stream says.
  std::optional<YuvRange> range;
  std::optional<YuvMatrix> matrix;
  std::pair<int64_t, int64_t> rate = {25, 1};  ///< Frames, in so many seconds.
};

class FrameStream {
 public:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  /// "-" is standard input. `raw` describes the frames unless the stream has a Y4M header.
  FrameStream(const std::string& path, const std::optional<StreamFormat>& raw);
  /// `at_end` is called when the file has no more, and may throw to say why. `size_of` gives
  /// the size of the frame of some number, for raw frames that do not all have one.
  FrameStream(File file, const std::optional<StreamFormat>& raw, std::function<void()> at_end = {},
              std::function<FrameSize(int64_t)> size_of = {});

  const StreamFormat& format() const { return format_; }
  bool is_y4m() const { return is_y4m_; }
  size_t frame_bytes() const { return frame_bytes_; }
  /// Known for a file, but not for a pipe.
  std::optional<int64_t> frame_count() const { return frame_count_; }
  bool may_change_size() const { return size_of_ != nullptr; }
  /// If it may, waits for the next frame, and makes format() and frame_bytes() those of that one.
  void follow_size();
  /// False at the end. Throws if the stream ends inside a frame.
  bool read(std::byte* frame);
  /// Likewise, but later: the results must be taken in order. A file's large frames are meanwhile
  /// read side by side, since one thread copies them more slowly than a GPU takes them.
  std::future<bool> read_ahead(std::byte* frame);

 private:
  void set_size(FrameSize size);
  /// Of a Y4M frame. False at the end.
  bool take_frame_header();
  /// False if nothing was left of a raw stream. Throws if only a part of the frame was.
  bool is_whole(int64_t number, size_t bytes) const;
  size_t take(void* destination, size_t bytes);
  /// Nothing at the end of the stream.
  std::optional<std::string> take_line();

  std::function<void()> at_end_;
  std::function<FrameSize(int64_t)> size_of_;
  File file_;
  std::string unread_;  ///< What was read to look for a header.
  bool is_y4m_ = false;
  StreamFormat format_;
  size_t frame_bytes_ = 0;
  std::optional<int64_t> frame_count_;
  int64_t frames_read_ = 0;
};

/// Waits for a byte, and leaves it to be read. False at the end.
bool has_more(std::FILE* file);

/// "1920x1080"
std::optional<FrameSize> parse_frame_size(std::string_view text);

}  // namespace ocellus
