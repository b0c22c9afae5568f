#include "runtime/media/sources/buffer_pool.h"

#include "graph/base/tensors.h"

namespace ocellus::media {
namespace {

/// More than a pipeline holds at once. A caller who lets go of a whole video gets its memory back.
constexpr size_t kMostFreeBuffers = 64;

std::shared_ptr<std::byte> ordinary_memory(size_t bytes) {
  const NewTensor memory = allocate(DataType::U8, {static_cast<int64_t>(bytes)});
  return {TensorAccess::owner(memory.tensor), memory.data};
}

}  // namespace

std::shared_ptr<std::byte> BufferPool::take(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!shelf_ || shelf_->bytes != bytes) {
    shelf_ = std::make_shared<Shelf>();
    shelf_->bytes = bytes;
    shelf_->free.reserve(kMostFreeBuffers);
  }
  std::shared_ptr<std::byte> buffer;
  if (const std::lock_guard shelf_lock(shelf_->mutex); !shelf_->free.empty()) {
    buffer = std::move(shelf_->free.back());
    shelf_->free.pop_back();
  }
  if (!buffer && allocator_) buffer = allocator_(bytes);
  if (!buffer) buffer = ordinary_memory(bytes);
  return {buffer.get(), [buffer, home = std::weak_ptr(shelf_)](std::byte*) {
            const std::shared_ptr<Shelf> shelf = home.lock();
            if (!shelf) return;
            const std::lock_guard shelf_lock(shelf->mutex);
            if (shelf->free.size() < kMostFreeBuffers) shelf->free.push_back(buffer);
          }};
}

void BufferPool::set_allocator(FrameAllocator allocator) {
  const std::lock_guard lock(mutex_);
  allocator_ = std::move(allocator);
  shelf_.reset();
}

}  // namespace ocellus::media
