// What is known of particular drivers, and cannot be asked of them. The table is in quirks.cpp.
#pragma once

#include <ocellus/device.h>

namespace ocellus::opencl {

/// Rough figures for the cost model. The rates are those of one compute unit.
struct UnitRates {
  double launch_seconds = 20e-6;
  double operations_per_second = 1.28e11;
  double loads_per_second = 8e9;
  double bytes_per_second = 8e9;
  double step_seconds = 2e-6;  ///< From one kernel of a chain to the next.
};

struct Quirks {
  /// A launch is slow, and a work-group that has started goes on while another waits for it. One
  /// launch then runs a chain of kernels: emit/chain.cl on a CPU, and emit/tickets.cl on a GPU.
  bool chains_launches = false;
  /// Its exp, erf and tanh are slower than those of emit/math.cl.
  bool has_slow_math = false;
  /// In its sin, cos and tan of a vector, one large lane spoils the others: emit/periodic.cl.
  bool mixes_periodic_lanes = false;
  /// Where it vectorises a loop over bytes itself, the trips after the last whole vector can go
  /// wrong. PoCL 3.1 with AVX2 does that to a pyramid of 299 columns.
  bool spoils_narrow_loops = false;
  /// Where it makes a loop of a work-group's items, it can give one item another's value. PoCL 7.1
  /// does that to a team's sum in local memory, and to kernels that share a launch.
  bool confuses_items = false;
  /// Kernels with barriers may share a launch. OpenCL allows that, but not every driver gets it
  /// right.
  bool shares_barriers = false;
  /// Its compiler vectorises the loop of a sum unless it is told not to.
  bool reorders_sums = false;
  /// Its kernels run on the host's processor, and its compiler takes Clang's builtins and assembly.
  bool takes_host_instructions = false;
  /// It wants small work-groups and no local memory, whatever it reports.
  bool is_mobile = false;
  /// What one work-item may keep on its stack, if the process's threads have room. 0: the usual
  /// amount for its kind of device.
  std::int64_t stack_bytes = 0;
  /// If not 0, the query that gives the device's generation, and the first generation on which to
  /// probe for tensor cores.
  std::uint32_t generation_query = 0;
  std::uint32_t first_with_tensor_cores = 0;
  /// The generation on which to probe for products of whole warpgroups, and the local memory that
  /// a work-group can then have.
  std::uint32_t generation_with_warpgroups = 0;
  std::int64_t warpgroup_local_bytes = 0;
  UnitRates rates;
  /// If it cannot work without a cache folder of its own: the variable that names that, and the
  /// folder's usual name among the user's caches.
  std::string_view folder_variable;
  std::string_view folder_name;
};

Quirks quirks_of(const DeviceInfo& device);

}  // namespace ocellus::opencl
