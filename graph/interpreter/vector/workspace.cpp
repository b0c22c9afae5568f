#include "graph/interpreter/vector/workspace.h"

#include "graph/base/fail.h"
#include "graph/base/system/pages.h"

namespace ocellus {
namespace {

constexpr std::align_val_t kVectorAlignment{64};
/// A larger block is mapped by itself, so that freeing it returns it to the system at once.
constexpr size_t kLeastMappedBytes = 256 << 10;

}  // namespace

void AlignedMemory::Release::operator()(std::byte* bytes) const {
  if (mapped > 0) return os::free_pages({bytes, mapped});
  ::operator delete(bytes, kVectorAlignment);
}

std::byte* AlignedMemory::grow(int64_t bytes) {
  bytes_.reset();
  size_ = -1;
  const auto size = static_cast<size_t>(bytes);
  const bool maps = size >= kLeastMappedBytes;
  void* memory =
      maps ? os::allocate_pages(size).data() : ::operator new(size, kVectorAlignment, std::nothrow);
  if (memory == nullptr) fail(ErrorCode::Device, "out of host memory for {} bytes", bytes);
  bytes_ = {static_cast<std::byte*>(memory), {maps ? size : 0}};
  size_ = bytes;
  return data();
}

}  // namespace ocellus
