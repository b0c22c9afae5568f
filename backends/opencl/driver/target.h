// A device as plain data: all that planning, scheduling and emitting know of it.
#pragma once

#include "backends/opencl/driver/quirks.h"
#include "graph/planner/device_traits.h"

namespace ocellus::opencl {

/// What a device answers to queries and probes.
struct Capabilities {
  DeviceKind kind = DeviceKind::Cpu;
  std::int64_t address_bits = 32;
  bool has_f64 = false;
  bool has_local_memory = true;  ///< Of its own, and faster than global memory.
  bool has_tensor_cores = false;
  std::int64_t compute_units = 1;
  std::int64_t vector_width = 8;     ///< Floats in a register: 4, 8 or 16.
  std::int64_t max_group_size = 64;  ///< A power of two.
  std::int64_t local_bytes = 32 << 10;
  std::int64_t max_buffer_bytes = INT64_MAX;
  bool has_ptx = false;           ///< Inline, with the instructions that tensor cores came with.
  bool lets_groups_wait = false;  ///< For other work-groups of their launch.
  /// If not 0, four warps can multiply matrices that lie in local memory, and a work-group that
  /// does so can have this much of it.
  std::int64_t warpgroup_local_bytes = 0;
  std::int64_t dot_terms = 1;  ///< As in DeviceTraits.
};

/// A device, and how a session uses it.
struct Target {
  /// Less what the style does without.
  Capabilities device;
  Quirks quirks;
  /// Cpu: work-groups of one item with wide register tiles. Else many small items. Never Automatic.
  Schedule style = Schedule::Cpu;
  Precision precision = Precision::Fp32;
  std::string forced_family;  ///< If not empty, it ranks ahead of all others.

  bool has_cpu_style() const { return style == Schedule::Cpu; }
  bool chains() const { return device.lets_groups_wait; }
  /// What one item may keep on its stack.
  std::int64_t private_bytes() const;
  /// Enough items to hide a GPU's memory latency.
  std::int64_t items_to_fill() const { return 512 * device.compute_units; }
};

Target make_target(Capabilities device, const Quirks& quirks, Schedule style, Precision precision);

/// What the planner is told.
DeviceTraits traits_of(const Target& target);

}  // namespace ocellus::opencl
