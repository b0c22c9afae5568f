#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace ocellus {

/// Calls `action` for 0 up to `count`, on as many threads as `bytes` of work are worth.
void in_parallel(std::size_t count, std::int64_t bytes,
                 const std::function<void(std::size_t)>& action);

}  // namespace ocellus
