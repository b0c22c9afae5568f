// Memory that comes straight from the system, and goes back to it at once.
#pragma once

#include <cstddef>
#include <span>

namespace ocellus {

/// A hint for memory that is about to be filled: fewer page faults, and fewer misses of the TLB.
void prefer_large_pages(std::byte* memory, std::size_t bytes);

namespace os {

using Pages = std::span<std::byte>;

/// Empty if the system refuses.
Pages allocate_pages(std::size_t bytes);
void free_pages(Pages pages);

}  // namespace os
}  // namespace ocellus
