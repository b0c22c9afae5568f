#pragma once

#include <cstdint>

namespace ocellus {

/// How many threads can run at once, by the process's affinity and its control group's quota.
std::int64_t usable_cores();

}  // namespace ocellus
