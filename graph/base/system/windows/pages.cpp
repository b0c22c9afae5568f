#include "graph/base/system/pages.h"

#include "graph/base/system/leases.h"
#include "graph/base/system/windows/win32.h"

namespace ocellus {

/// Large pages need a privilege that users do not have.
void prefer_large_pages(std::byte*, std::size_t) {}

namespace os {

Pages allocate_pages(std::size_t bytes) {
  void* data = VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  return data == nullptr ? Pages() : Pages(static_cast<std::byte*>(data), bytes);
}

void free_pages(Pages pages) { VirtualFree(pages.data(), 0, MEM_RELEASE); }

Pages map_under_lease(File&) { return {}; }
void end_lease(Pages) {}
void release_leased(Pages, std::span<const std::byte>) {}

}  // namespace os
}  // namespace ocellus
