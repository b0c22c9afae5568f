#pragma once

#include <functional>

#include "graph/base/tensors.h"

namespace ocellus {

/// Blocks that a run writes its large outputs to, and that the caller then owns. A block is used
/// again once the caller has dropped it, which saves pinning it, or touching new pages.
class OutputMemory {
 public:
  /// A smaller output is allocated and copied in less time than a block would ever save.
  static constexpr int64_t kLeastBytes = 128 << 10;
  static constexpr int64_t kMostBytes = 512 << 20;
  static constexpr size_t kMostBlocks = 8;

  using Allocator = std::function<std::shared_ptr<std::byte>(int64_t bytes)>;

  /// Of ordinary memory, aligned for any vector.
  OutputMemory();
  explicit OutputMemory(Allocator allocator) : allocator_(std::move(allocator)) {}

  /// Null for a small output, and where the caller holds as much as the limits allow.
  std::shared_ptr<std::byte> take(int64_t bytes);
  /// In a block if there is one for it, and else on the heap.
  NewTensor allocate(DataType type, const Shape& shape);

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes;

    bool is_free() const { return memory.use_count() == 1; }
  };

  bool has_room_for(int64_t bytes) const;

  Allocator allocator_;
  std::vector<Block> blocks_;  ///< The smallest first.
};

}  // namespace ocellus
