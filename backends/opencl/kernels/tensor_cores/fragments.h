#pragma once

#include "backends/opencl/emit/kernel.h"

namespace ocellus::opencl {

/// Records that a kernel of `warps` warps calls the functions of fragments.cl.
inline void need_tensor_cores(Needs& needs, int64_t warps) {
  needs.add_helper("helpers/halves.cl");
  needs.add_helper("helpers/warps.cl");
  needs.add_helper("kernels/tensor_cores/fragments.cl");
  needs.group_size = kWarp * warps;
  needs.granule = kWarp;
}

}  // namespace ocellus::opencl
