#include "backends/opencl/execute/output_memory.h"

#include <algorithm>
#include <bit>

#include "graph/base/tensors.h"

namespace ocellus::opencl {

bool OutputMemory::has_room_for(int64_t bytes) const {
  for (const Block& block : blocks_) bytes += block.bytes;
  return blocks_.size() < kMostBlocks && bytes <= kMostBytes;
}

std::shared_ptr<std::byte> OutputMemory::take(int64_t bytes) {
  if (bytes < kLeastBytes) return nullptr;
  const auto found = std::ranges::find_if(
      blocks_, [&](const Block& block) { return block.is_free() && block.bytes >= bytes; });
  if (found != blocks_.end()) {
    // Another thread may have been the last to read it.
    std::atomic_thread_fence(std::memory_order_acquire);
    return found->memory;
  }
  // Outputs whose size varies then need few blocks.
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 4);
  const int64_t size = ceil_div(bytes, step) * step;
  std::erase_if(blocks_, [](const Block& block) { return block.is_free(); });
  if (!has_room_for(size)) return nullptr;
  return blocks_.emplace_back(Block{context_.allocate_pinned(size), size}).memory;
}

}  // namespace ocellus::opencl
