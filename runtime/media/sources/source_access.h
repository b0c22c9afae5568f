// What the rest of the library asks of a Source, before the first call of next() or is_ready().
#pragma once

#include <ocellus/media/source.h>

namespace ocellus::media {

class Tap;

/// Gives so many bytes. It is called on the source's threads.
using FrameAllocator = std::function<std::shared_ptr<std::byte>(std::size_t bytes)>;

struct SourceAccess {
  /// As a folder of these files is.
  static Source of_photos(const std::vector<std::string>& files, const SourceOptions& options);
  /// A folder's frames, without planes, while the source lives. None once it has been read, or if
  /// it is live or has a tap.
  static std::span<const Frame> unread_photos(Source& source);
  /// Each call gives a tap of its own. Throws if the source has been read.
  static std::shared_ptr<Tap> tap(Source& source);
  /// Raw and Y4M frames are read into its memory, such as a device's pinned memory. The source
  /// uses each buffer again once no frame holds it. This one may be called at any time, and then
  /// holds for the frames that are read from there on.
  static void set_allocator(Source& source, FrameAllocator allocator);
};

}  // namespace ocellus::media
