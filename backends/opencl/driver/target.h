#pragma once

#include <cstdint>

namespace ocellus::opencl {

/// What the code generator knows of a device.
struct Target {
  /// Work-groups of one item with wide register tiles, rather than many small items.
  bool cpu_schedule = true;
  /// 64-bit index arithmetic, which spares a 64-bit CPU a sign extension at each access.
  bool wide_indices = false;
  bool has_f64 = false;
  /// All kernels run within one launch: kernels/chain.cl.
  bool chains = false;
  /// Kernels with barriers may share a launch. OpenCL allows it, but PoCL 3.1 then computes
  /// wrongly, so it is done only where it has been tested.
  bool shares_barriers = false;
  /// Whether a launch takes the pool, and the small constants, once for all its tensors in them.
  /// Each buffer among the arguments adds about a tenth to the time of a launch on NVIDIA's driver.
  bool shares_buffers = false;
  /// The driver's exp, erf and tanh are slower than those of kernels/math.cl.
  bool brings_own_math = false;
  /// NVIDIA's mma.sync, and other inline PTX, for Contracts that take halves.
  bool has_tensor_cores = false;
  std::int64_t compute_units = 1;
  std::int64_t vector_width = 8;           ///< Floats in a register: 4, 8 or 16.
  std::int64_t max_group_size = 64;        ///< A power of two.
  std::int64_t local_bytes = 32 << 10;     ///< 0 where local memory is no faster than global.
  std::int64_t private_bytes = 256 << 10;  ///< What one item may keep on its stack.
};

}  // namespace ocellus::opencl
