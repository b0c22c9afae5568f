#include "backends/output_memory.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "graph/interpreter/vector/workspace.h"

namespace ocellus {

OutputMemory::OutputMemory()
    : allocator_([](int64_t bytes) {
        const auto memory = std::make_shared<AlignedMemory>();
        return std::shared_ptr<std::byte>(memory, memory->reserve(bytes));
      }) {}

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
  // Those that are much smaller stay while there is room, as a run's other outputs may want them.
  const bool is_full = !has_room_for(size);
  std::erase_if(blocks_, [&](const Block& block) {
    return block.is_free() && (is_full || 2 * block.bytes > size);
  });
  if (!has_room_for(size)) return nullptr;
  const auto place = std::ranges::upper_bound(blocks_, size, {}, &Block::bytes);
  return blocks_.insert(place, Block{allocator_(size), size})->memory;
}

NewTensor OutputMemory::allocate(DataType type, const Shape& shape) {
  const std::shared_ptr<std::byte> block =
      take(element_count(shape) * static_cast<int64_t>(size_of(type)));
  return block ? NewTensor{Tensor(type, block, shape), block.get()}
               : ocellus::allocate(type, shape);
}

}  // namespace ocellus
