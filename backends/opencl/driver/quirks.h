// What is known of particular drivers, and cannot be asked of them. The table is in quirks.cpp.
#pragma once

#include <ocellus/device.h>

#include <array>

namespace ocellus::opencl {

/// Approximate figures for the cost model. The rates are those of one compute unit.
struct UnitRates {
  double launch_seconds = 20e-6;
  double operations_per_second = 1.28e11;
  double loads_per_second = 8e9;
  double bytes_per_second = 8e9;
  double stage_seconds = 2e-6;  ///< From one stage of a persistent kernel to the next.
};

/// What one item of the `direct` family computes: pixels by vectors of four channels.
struct ItemTile {
  std::int64_t pixels = 4;
  std::int64_t vectors = 1;
};

/// The schedules of that family that are known to suit a kind of GPU.
struct DirectTiles {
  ItemTile floats = {4, 1};
  ItemTile halves = {4, 2};
  std::int64_t group_size = 64;    ///< 0 for one wave.
  std::int64_t group_vectors = 4;  ///< Its items along the channels. With 1, all load one weight.
};

/// What the driver's compiler hides, does slowly or gets wrong.
struct CompilerQuirks {
  /// fma is one instruction, though its compiler may not say so.
  bool has_fast_fma = false;
  /// Its exp, erf and tanh are slower than those of helpers/math.cl.
  bool has_slow_math = false;
  /// It converts halves bit by bit, though the processor has instructions:
  /// helpers/native_halves.cl.
  bool has_slow_halves = false;
  /// Its kernels run on the host's processor, and its compiler takes Clang's builtins and assembly.
  bool takes_host_instructions = false;
  /// Its compiler unrolls loops by its own measure, whatever a kernel asks.
  bool ignores_unrolling = false;
  /// Its compiler vectorises the loop of a sum unless it is told not to.
  bool reorders_sums = false;
  /// In its sin, cos and tan of a vector, one large lane spoils the others: helpers/periodic.cl.
  bool mixes_periodic_lanes = false;
  /// Where it vectorises a loop over bytes itself, the iterations after the last whole vector can
  /// go wrong. PoCL 3.1 with AVX2 does that to a pyramid of 299 columns.
  bool spoils_narrow_loops = false;
  /// Where it makes a loop of a work-group's items, it can give one item another's value. PoCL 7.1
  /// does that to a team's sum in local memory, and to kernels that share a launch.
  bool confuses_items = false;
  /// It ends an item's loops, in silence, once they have made 65,535 iterations between them.
  bool ends_long_loops = false;
  /// It makes a kernel's machine code for the binary, and again for each kind of grid that is
  /// launched: driver/machine_code.h.
  bool compiles_for_each_grid = false;
};

/// How the driver runs kernels.
struct LaunchQuirks {
  /// A launch is slow, and a work-group that has started goes on while another waits for it.
  bool allows_persistent_kernels = false;
  /// Kernels with barriers may share a launch. OpenCL allows that, but not every driver gets it
  /// right.
  bool shares_barriers = false;
  /// It aborts if one kernel is in use in two forms at once: driver/launch_order.h.
  bool confuses_kernel_forms = false;
  /// If not 0, it waits for a flush to start on a queue, and wants one after this many launches.
  std::int64_t between_flushes = 0;
  /// Its kernels use the memory of CL_MEM_USE_HOST_PTR itself, at whatever address.
  bool uses_host_memory = false;
};

/// Corrections to what the driver reports of the device.
struct HardwareQuirks {
  /// It wants small work-groups of small items and no local memory, whatever it reports.
  bool is_mobile = false;
  /// It has local memory of its own, whatever it reports.
  bool has_local_memory = false;
  /// How many of the compute units that it reports share their local memory.
  std::int64_t units_in_core = 1;
  /// If not 0, how many items run as one, where the driver has no query for that.
  std::int64_t wave_size = 0;
  /// What one work-item may keep on its stack, if the process's threads have room. 0: the usual
  /// amount for its kind of device.
  std::int64_t stack_bytes = 0;
  /// Of a CPU's core. 0: as an x86 core has for its width of vectors.
  std::int64_t vector_registers = 0;
};

/// A vendor's extensions for the items that run as one.
struct SubGroupQuirks {
  /// If it has this extension, the query that gives how many items run as one.
  std::string_view wave_extension;
  std::uint32_t wave_query = 0;
  /// If it has this extension, the attribute that gives a kernel sub-groups of a chosen size.
  std::string_view extension;
  std::string_view attribute;
  /// If not 0, the query that lists those sizes. A sub-group's items share its registers, so the
  /// kernels that need many ask for the least.
  std::uint32_t sizes_query = 0;
};

/// Which instructions to probe for, on a device that takes inline PTX.
struct PtxQuirks {
  /// If not 0, the query that gives the major number of the device's generation of PTX. The next
  /// query gives the minor number.
  std::uint32_t generation_query = 0;
  /// If it is of the first generation with products of matrices, it has no tensor cores for them.
  bool emulates_first_matrices = false;
  /// The generation, as 10 * major + minor, on which to probe for products of whole warpgroups, and
  /// the local memory that a work-group can then have.
  std::uint32_t generation_with_warpgroups = 0;
  std::int64_t warpgroup_local_bytes = 0;
};

/// What schedules are chosen by.
struct TuningQuirks {
  UnitRates rates;
  /// Those rates were fitted to a device with other memory, so its own bandwidth is measured.
  bool measures_bandwidth = false;
  DirectTiles tiles;
  /// The family for large Contractions, until the self-check has timed them.
  std::string_view favourite_family;
};

/// What the driver needs of the process and the machine.
struct SetupQuirks {
  /// If it cannot work without a cache folder of its own: the variable that names that, and the
  /// folder's usual name among the user's caches.
  std::string_view folder_variable;
  std::string_view folder_name;
  /// If it makes machine code with a program that it looks for in PATH: that program.
  std::string_view linker;
  /// If it lists no device unless it is asked to: the variable that asks, and how to set it.
  std::string_view enabling_variable;
  std::string_view enabling_advice;
  /// If its binaries are PTX text, and it caches what it assembles from them: the variable that
  /// names that cache, and those that turn it off or bound it. See driver/machine_code.h.
  std::string_view assembler_folder_variable;
  std::array<std::string_view, 2> assembler_cache_limits;
  /// If its threads gain by being pinned: the variable by which a user decides that instead.
  std::string_view pinning_variable;
};

struct Quirks {
  CompilerQuirks compiler;
  LaunchQuirks launches;
  HardwareQuirks hardware;
  SubGroupQuirks sub_groups;
  PtxQuirks ptx;
  TuningQuirks tuning;
  SetupQuirks setup;
  /// The project's tests have run on this device and version of the driver.
  bool is_tested = false;
};

/// A driver for CPUs has many names for one architecture, but it runs on that of this process.
enum class Architecture : std::uint8_t { Other, Arm };
#ifdef __aarch64__
constexpr Architecture kHostArchitecture = Architecture::Arm;
#else
constexpr Architecture kHostArchitecture = Architecture::Other;
#endif

Quirks quirks_of(const DeviceInfo& device, Architecture host = kHostArchitecture);

/// The `folder_variable` of every known driver.
std::vector<std::string_view> folder_variables();

}  // namespace ocellus::opencl
