#pragma once

#include <mutex>

#include "runtime/media/sources/source_access.h"

namespace ocellus::media {

/// Gives the memory of frames that are gone to new ones, as fresh pages cost more than filling
/// them. A buffer may outlive the pool.
class BufferPool {
 public:
  std::shared_ptr<std::byte> take(size_t bytes);
  /// The buffers of an earlier allocator are not used again.
  void set_allocator(FrameAllocator allocator);

 private:
  /// Of buffers of one size, from one allocator.
  struct Shelf {
    size_t bytes = 0;
    std::mutex mutex;
    std::vector<std::shared_ptr<std::byte>> free;
  };

  std::mutex mutex_;
  FrameAllocator allocator_;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace ocellus::media
