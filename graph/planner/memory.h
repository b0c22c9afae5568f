// Memory assignment: from sizes and lifetimes to offsets in a pool.
#pragma once

#include "graph/planner/launches.h"

namespace ocellus {

/// Of every offset and size in the pool: a cache line, and the widest vector.
constexpr int64_t kPoolAlignment = 64;

struct Lifetime {
  int64_t bytes = 0;  ///< 0 for a tensor that is not in the pool.
  int first = 0;      ///< The first and last launch that use it.
  int last = 0;
};

struct Placement {
  int buffer = 0;
  int64_t offset = 0;
};

struct Pool {
  std::vector<int64_t> buffers;       ///< The size of each.
  std::vector<Placement> placements;  ///< One for each lifetime.

  int64_t bytes() const;
};

/// One for each tensor of the program, at the present sizes.
std::vector<Lifetime> find_lifetimes(const Program& program,
                                     const std::vector<PlannedLaunch>& launches);

/// No pool can be smaller than this.
int64_t peak_live_bytes(const std::vector<Lifetime>& lifetimes);

/// Uses more than one buffer only if one would pass `max_buffer_bytes`. Unless it `searches`, it
/// takes the first placement that it finds.
Pool assign_memory(const std::vector<Lifetime>& lifetimes, int64_t max_buffer_bytes,
                   bool searches = true);

}  // namespace ocellus
