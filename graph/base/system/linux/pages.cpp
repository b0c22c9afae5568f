#include "graph/base/system/pages.h"

#include <sys/mman.h>

#include <cstdint>

namespace ocellus {

void prefer_large_pages(std::byte* memory, std::size_t bytes) {
  constexpr std::size_t kLargePage = 2 << 20;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) % kLargePage;
  if (bytes >= lead + kLargePage)
    ::madvise(memory + lead, (bytes - lead) / kLargePage * kLargePage, MADV_HUGEPAGE);
}

os::Pages os::allocate_pages(std::size_t bytes) {
  void* data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return {};
  prefer_large_pages(static_cast<std::byte*>(data), bytes);
  return {static_cast<std::byte*>(data), bytes};
}

void os::free_pages(Pages pages) { ::munmap(pages.data(), pages.size()); }

}  // namespace ocellus
