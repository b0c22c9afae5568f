#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

// Each is defined, as NAME_family, in the folder beside this file that has its .cl.
// clang-format off
#define OCELLUS_FAMILIES(each) \
  each(map)                    \
  each(staged)                 \
  each(winograd)               \
  each(tensor_cores)           \
  each(pipelined)              \
  each(warpgroups)             \
  each(patches)                \
  each(tiled)                  \
  each(blocked)                \
  each(direct)                 \
  each(images)                 \
  each(broadcast)              \
  each(depthwise)              \
  each(warp_attention)         \
  each(warpgroup_attention)    \
  each(group_attention)        \
  each(staged_attention)       \
  each(attention)              \
  each(pyramid_halving)        \
  each(pyramid)                \
  each(recurrence)             \
  each(selection)              \
  each(sort)
// clang-format on

#define OCELLUS_DECLARE(name) extern const Family name##_family;
OCELLUS_FAMILIES(OCELLUS_DECLARE)

std::span<const Family* const> families() {
#define OCELLUS_ADDRESS(name) &name##_family,
  static constexpr const Family* kAll[] = {OCELLUS_FAMILIES(OCELLUS_ADDRESS)};
  return kAll;
}

#undef OCELLUS_ADDRESS
#undef OCELLUS_DECLARE
#undef OCELLUS_FAMILIES

}  // namespace ocellus::opencl
