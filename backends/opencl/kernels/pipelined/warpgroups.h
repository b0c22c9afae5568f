// What the families that multiply by wgmma share.
#pragma once

#include "backends/opencl/kernels/contraction/gpu_model.h"
#include "backends/opencl/kernels/tensor_cores/fragments.h"
#include "backends/opencl/kernels/tensor_cores/operands.h"

namespace ocellus::opencl {

constexpr int64_t kWarpgroupWarps = 4;

/// The local memory that the system takes for each work-group.
constexpr int64_t kSystemLocalBytes = 1024;

/// The local memory that a kernel with such bounds may ask for.
inline int64_t warpgroup_room(const Capabilities& device, const LaunchBounds& bounds) {
  return std::min(
      device.ptx.warpgroup_local_bytes - kSystemLocalBytes - bounds.reserved_local_bytes,
      bounds.most_local_bytes);
}

/// How many work-groups a compute unit with `unit_bytes` of local memory runs at once.
inline int64_t count_resident(int64_t unit_bytes, int64_t local_bytes, int64_t warps,
                              int64_t registers) {
  return std::min({(unit_bytes + kSystemLocalBytes) / (local_bytes + kSystemLocalBytes),
                   kUnitWarpRegisters / (round_up(registers, 8) * warps), 32 / warps});
}

/// Records that a kernel of `warps` warps calls the functions of warpgroups.cl, and that a compute
/// unit must have registers for `resident` such groups.
void need_warpgroups(Needs& needs, int64_t warps, int64_t resident);

/// multiply_rows, which adds the product of 64 rows and `blocks` blocks of 32 channels, all in
/// local memory. Defines SUM_REGISTER.
void write_warpgroup_product(Source& source, const Contraction& contraction, int64_t blocks);

}  // namespace ocellus::opencl
