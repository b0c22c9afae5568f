#include "backends/opencl/execute/staging_pool.h"

#include <algorithm>

namespace ocellus::opencl {
namespace {

// Allocating a staging buffer takes longer than a small run, so those of a burst are kept within
// these.
constexpr int64_t kLeastSpareBuffers = 2;
constexpr int64_t kMostSpareBuffers = 32;
constexpr int64_t kMostSpareBytes = 96 << 20;

}  // namespace

StagingBuffer& StagingPool::find_free(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  latest_ = nullptr;
  std::erase_if(buffers_, [&](const auto& own) { return !own->is_busy && own->bytes() < bytes; });
  const auto found = std::ranges::find_if(
      buffers_, [&](const auto& own) { return !own->is_busy && own->bytes() >= bytes; });
  latest_ =
      found != buffers_.end()
          ? found->get()
          : buffers_.emplace_back(std::make_unique<StagingBuffer>(context_, bytes, has_status_))
                .get();
  return *latest_;
}

void StagingPool::release(StagingBuffer& staging) {
  // Destroyed after the lock is let go, since that waits for the queue.
  std::unique_ptr<StagingBuffer> surplus;
  const std::lock_guard lock(mutex_);
  const int64_t spares =
      std::ranges::count_if(buffers_, [](const auto& own) { return !own->is_busy; });
  staging.is_busy = false;
  if (&staging == latest_ ||
      spares < std::clamp(kMostSpareBytes / staging.bytes(), kLeastSpareBuffers, kMostSpareBuffers))
    return;
  const auto own =
      std::ranges::find_if(buffers_, [&](const auto& each) { return each.get() == &staging; });
  surplus = std::move(*own);
  buffers_.erase(own);
}

}  // namespace ocellus::opencl
