// What a kernel's launch leaves to its schedule. It is all that a family knows of linking.
#pragma once

#include <algorithm>

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// Enough items to keep a GPU's compute unit busy. It is the size that a launch may prescribe.
constexpr int64_t kFullGroupSize = 256;
/// Of local memory, any entry point may take the first amount, and a shared one the second.
constexpr int64_t kEntryLocalBytes = 64;
constexpr int64_t kMostReservedLocalBytes = 10 << 10;

/// The defaults are those of a launch that is the kernel's own.
struct LaunchBounds {
  /// If not 0, the size of the launch's work-groups. Items that work together need just that size.
  int64_t group_size = 0;
  int64_t most_resident_groups = INT64_MAX;  ///< On one compute unit.
  int64_t reserved_local_bytes = 0;
  int64_t most_local_bytes = INT64_MAX;
  /// Whether other kernels run just before and after it, and compete for the compute unit's caches.
  bool shares_caches = false;

  bool fixes_group() const { return group_size != 0; }
  /// How many groups run at once on a compute unit that has room for `fitting` of them.
  int64_t resident(int64_t fitting) const { return std::min(fitting, most_resident_groups); }
  int64_t local_room(const Capabilities& device) const {
    return device.memory.local_bytes - std::max(reserved_local_bytes, kEntryLocalBytes);
  }
};

LaunchBounds launch_bounds(const Work& work);

}  // namespace ocellus::opencl
