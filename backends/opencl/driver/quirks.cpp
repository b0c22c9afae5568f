// The one place where a vendor or a driver is known by name.
#include "backends/opencl/driver/quirks.h"

namespace ocellus::opencl {
namespace {

struct KnownDriver {
  std::string_view platform;  ///< How its name starts.
  std::string_view device;    ///< A word in its name.
  std::optional<DeviceKind> kind;
  Quirks quirks;
};

/// The first row that matches is taken.
constexpr KnownDriver kKnownDrivers[] = {
    // PoCL. Version 3.1 computes wrongly with barriers in two branches of one kernel.
    {"Portable",
     "",
     DeviceKind::Cpu,
     {.chains_launches = true,
      .has_slow_math = true,
      .mixes_periodic_lanes = true,
      .spoils_narrow_loops = true,
      .confuses_items = true,
      .takes_host_instructions = true,
      .stack_bytes = 1 << 20,
      .folder_variable = "POCL_CACHE_DIR",
      .folder_name = "pocl"}},
    // The query is CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, mma.sync came with Ampere, and only
    // Hopper has wgmma. The rates are fitted to an H200.
    {"NVIDIA",
     "",
     {},
     {.chains_launches = true,
      .shares_barriers = true,
      .generation_query = 0x4000,
      .first_with_tensor_cores = 8,
      .generation_with_warpgroups = 9,
      .warpgroup_local_bytes = 227 << 10,
      .rates = {6e-6, 6.3e11, 1.515e10, 3.2e10}}},
    // Version 2026.22 also gives a wrong sum where it vectorises negated terms.
    {"Intel", "", DeviceKind::Cpu, {.reorders_sums = true}},
    {"Oclgrind", "", {}, {.shares_barriers = true}},
    {"", "Mali", {}, {.is_mobile = true}},
    {"", "Adreno", {}, {.is_mobile = true}},
};

}  // namespace

Quirks quirks_of(const DeviceInfo& device) {
  for (const KnownDriver& known : kKnownDrivers) {
    if (device.platform.starts_with(known.platform) &&
        device.name.find(known.device) != std::string::npos &&
        known.kind.value_or(device.kind) == device.kind)
      return known.quirks;
  }
  return {};
}

}  // namespace ocellus::opencl
