#pragma once

#include <functional>

#include "runtime/media/ffmpeg/handles.h"

namespace ocellus::media {

/// A file on a server that cannot start in its middle. Going back fetches it again, which an MP4
/// needs once if its index is at its end.
class Download {
 public:
  /// `first` has a size. `fetch` gives another connection, or null. Each must last until the next.
  Download(AVIOContext& first, std::function<AVIOContext*()> fetch);
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;

  AVIOContext* bytes() const { return bytes_.get(); }

 private:
  static int read(void* self, std::uint8_t* destination, int size);
  static std::int64_t seek(void* self, std::int64_t offset, int whence);

  AVIOContext* connection_;
  std::function<AVIOContext*()> fetch_;
  std::int64_t size_;
  int fetches_left_ = 4;
  av::Owned<AVIOContext> bytes_;
};

}  // namespace ocellus::media
