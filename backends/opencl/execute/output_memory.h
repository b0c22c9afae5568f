#pragma once

#include "backends/opencl/driver/context.h"

namespace ocellus::opencl {

/// Pinned blocks that a discrete device downloads into, and that then are a run's outputs. A block
/// is used again once the caller has dropped all those.
class OutputMemory {
 public:
  /// A smaller download is copied in less time than pinning would ever save.
  static constexpr int64_t kLeastBytes = 128 << 10;
  static constexpr int64_t kMostBytes = 512 << 20;
  static constexpr size_t kMostBlocks = 8;

  explicit OutputMemory(Context& context) : context_(context) {}

  /// Null for a small download, and where the caller holds as much as the limits allow.
  std::shared_ptr<std::byte> take(int64_t bytes);

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes;

    bool is_free() const { return memory.use_count() == 1; }
  };

  bool has_room_for(int64_t bytes) const;

  Context& context_;
  std::vector<Block> blocks_;
};

}  // namespace ocellus::opencl
