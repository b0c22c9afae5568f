// What the process can have of the machine, and has had.
#pragma once

#include <cstdint>

namespace ocellus {

/// How many threads can run at once, by the process's affinity and its control group's quota.
std::int64_t usable_cores();

/// How much more memory the process and its children can take, by the system's count and its
/// control group's limit.
std::int64_t free_memory_bytes();

/// That all the process's threads have spent. On Windows std::clock gives the time that has passed.
double processor_seconds();

/// The stack of a thread that asks for no other.
std::int64_t thread_stack_bytes();

}  // namespace ocellus
