#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace ocellus {

/// The bytes that are worth a thread of their own, to hash or to rearrange.
constexpr std::int64_t kBytesForThread = 4 << 20;

/// Calls `action` for 0 up to `count`, on up to `threads` threads, and at most 8.
void in_parallel(std::size_t count, std::int64_t threads,
                 const std::function<void(std::size_t)>& action);

}  // namespace ocellus
