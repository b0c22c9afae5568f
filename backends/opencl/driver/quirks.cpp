// The one place where a vendor or a driver is known by name.
#include "backends/opencl/driver/quirks.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <span>

namespace ocellus::opencl {
namespace {

using Words = std::array<std::string_view, 4>;

struct KnownDriver {
  std::string_view platform;  ///< How its name starts.
  Words device;               ///< If there are any, one of these is in its name or its vendor's.
  std::optional<DeviceKind> kind;
  Quirks quirks;
  std::optional<Architecture> host;
};

constexpr std::string_view kPinningExtension = "cl_intel_required_subgroup_size";
constexpr std::string_view kPinningAttribute = "intel_reqd_sub_group_size";

constexpr UnitRates kRatesFittedToH200 = {.launch_seconds = 6e-6,
                                          .operations_per_second = 6.3e11,
                                          .loads_per_second = 1.515e10,
                                          .bytes_per_second = 3.2e10};

/// Version 3.1 computes wrongly with barriers in two branches of one kernel.
constexpr Quirks kPocl = {.compiler = {.has_slow_math = true,
                                       .takes_host_instructions = true,
                                       .mixes_periodic_lanes = true,
                                       .spoils_narrow_loops = true,
                                       .confuses_items = true,
                                       .compiles_for_each_grid = true},
                          .launches = {.allows_persistent_kernels = true, .uses_host_memory = true},
                          .hardware = {.stack_bytes = 1 << 20},
                          .setup = {.folder_variable = "POCL_CACHE_DIR",
                                    .folder_name = "pocl/kcache",
                                    .pinning_variable = "POCL_AFFINITY"}};

constexpr Quirks kPoclOnArm = [] {
  Quirks quirks = kPocl;
  quirks.compiler.has_slow_halves = true;
  quirks.hardware.vector_registers = 32;
  return quirks;
}();

/// The first row that matches is taken. The GPUs' rows hold under Mesa's drivers too, which give
/// them other names, and report global local memory for all.
constexpr KnownDriver kKnownDrivers[] = {
    {"Portable", {}, DeviceKind::Cpu, kPoclOnArm, Architecture::Arm},
    {"Portable", {}, DeviceKind::Cpu, kPocl},
    // The query is CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, and only Hopper has wgmma.
    {"NVIDIA",
     {},
     {},
     {.compiler = {.has_fast_fma = true},
      .launches = {.allows_persistent_kernels = true, .shares_barriers = true},
      .ptx = {.generation_query = 0x4000,
              .generation_with_warpgroups = 90,
              .warpgroup_local_bytes = 227 << 10},
      .tuning = {.rates = kRatesFittedToH200},
      .setup = {.assembler_folder_variable = "CUDA_CACHE_PATH",
                .assembler_cache_limits = {"CUDA_CACHE_DISABLE", "CUDA_CACHE_MAXSIZE"}}}},
    // Version 2026.22 also gives a wrong sum where it vectorises negated terms.
    {"Intel",
     {},
     DeviceKind::Cpu,
     {.compiler = {.has_fast_fma = true, .reorders_sums = true},
      .sub_groups = {.extension = kPinningExtension, .attribute = kPinningAttribute}}},
    {"Oclgrind", {}, {}, {.launches = {.shares_barriers = true}}},
    // Mesa's driver for CPUs runs items in the lanes of vectors. It takes minutes to compile a
    // CPU's register tiles, and version 22.3 gets their depthwise kernel wrong.
    {"",
     {"llvmpipe"},
     {},
     {.compiler = {.ends_long_loops = true}, .hardware = {.is_mobile = true}}},
    // An item has 64 registers at most, and its sums are f32 in every precision.
    {"",
     {"Mali", "Immortalis"},
     {},
     {.launches = {.between_flushes = 16},
      .hardware = {.is_mobile = true},
      .tuning = {.tiles = {{2, 1}, {4, 1}, 16}}}},
    // Only what is read through an image passes through the nearest cache.
    {"",
     {"Adreno", "QUALCOMM", "Qualcomm", "freedreno"},
     {},
     {.launches = {.between_flushes = 16},
      .hardware = {.is_mobile = true},
      .tuning = {.tiles = {{2, 2}, {4, 2}, 128}, .favourite_family = "images"}}},
    // Its compute units are execution units. The query is CL_DEVICE_SUB_GROUP_SIZES_INTEL. Once one
    // kernel of a program asks for sub-groups of 16, the compiler gives the others that too.
    {"",
     {"Intel"},
     DeviceKind::Gpu,
     {.compiler = {.has_fast_fma = true},
      .launches = {.between_flushes = 2},
      .hardware = {.has_local_memory = true, .units_in_core = 16},
      .sub_groups = {.extension = kPinningExtension,
                     .attribute = kPinningAttribute,
                     .sizes_query = 0x4108},
      .tuning = {.tiles = {{1, 4}, {1, 4}, 32, 1}, .favourite_family = "broadcast"}}},
    // The query is CL_DEVICE_WAVEFRONT_WIDTH_AMD. What a whole wave loads takes scalar registers.
    {"",
     {"AMD", "Advanced Micro Devices", "Radeon"},
     DeviceKind::Gpu,
     {.launches = {.between_flushes = 2},
      .hardware = {.has_local_memory = true},
      .sub_groups = {.wave_extension = "cl_amd_device_attribute_query", .wave_query = 0x4043},
      .tuning = {.tiles = {{4, 2}, {4, 4}, 0, 1}}}},
};

struct TestedDriver {
  // How the platform's name and the driver's version start.
  std::string_view platform;
  std::string_view version;
  Words device;
  std::optional<DeviceKind> kind;
};

constexpr TestedDriver kTestedDrivers[] = {
    // PoCL has another code generator for each kind of processor.
    {"Portable", "3.1", {"GenuineIntel", "AuthenticAMD"}, DeviceKind::Cpu},
    {"NVIDIA", "580.", {"H100", "H200"}},
    {"Oclgrind"}};

/// AMD's chips before RDNA, as Mesa names them. They have waves of 64 alone.
constexpr std::string_view kWideWaveChips[] = {
    "tahiti", "pitcairn", "verde",  "oland",    "hainan",    "bonaire", "kaveri", "kabini",
    "hawaii", "mullins",  "tonga",  "iceland",  "carrizo",   "fiji",    "stoney", "polaris",
    "vega",   "raven",    "renoir", "arcturus", "aldebaran", "mi100",   "mi200",  "gfx9"};
/// Of Turing's GPUs only these have tensor cores. The GTX 16 series and the small Quadros do not.
constexpr std::string_view kTensorCoreTurings[] = {"rtx", "tesla t", "t4g"};
constexpr std::string_view kFittedGpus[] = {"h100", "h200"};

/// The `words` are in lower case.
bool names_any(const DeviceInfo& device, std::span<const std::string_view> words) {
  std::string name = device.name;
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

void adjust_for_pocl(Quirks& quirks, const DeviceInfo& device) {
  quirks.launches.confuses_kernel_forms = std::strtol(device.driver.c_str(), nullptr, 10) < 6;
  // Other builds may bring a linker of their own. Ubuntu's has this mark too.
  if (device.driver.find("+debian") != std::string::npos) quirks.setup.linker = "ld";
}

void adjust_for_nvidia(Quirks& quirks, const DeviceInfo& device) {
  quirks.ptx.emulates_first_matrices = !names_any(device, kTensorCoreTurings);
  quirks.tuning.measures_bandwidth = !names_any(device, kFittedGpus);
}

void adjust_for_rusticl(Quirks& quirks, const DeviceInfo& device) {
  quirks.compiler.ignores_unrolling = true;
  quirks.setup.enabling_variable = "RUSTICL_ENABLE";
  quirks.setup.enabling_advice =
      "radeonsi for AMD, iris for Intel, panfrost for Mali, or freedreno for Adreno";
  // For Intel it counts subslices, where Intel's driver counts execution units.
  quirks.hardware.units_in_core = 1;
  if (quirks.sub_groups.wave_query == 0) return;
  if (names_any(device, kWideWaveChips)) {
    quirks.hardware.wave_size = 64;
  } else {
    // It counts RDNA's compute units, where AMD's driver counts their pairs.
    quirks.hardware.units_in_core = 2;
  }
}

bool matches(const auto& row, const DeviceInfo& device) {
  const std::string names = device.name + " " + device.vendor;
  const auto is_named = [&](std::string_view word) {
    return !word.empty() && names.find(word) != std::string::npos;
  };
  return device.platform.starts_with(row.platform) &&
         row.kind.value_or(device.kind) == device.kind &&
         (row.device[0].empty() || std::ranges::any_of(row.device, is_named));
}

}  // namespace

std::vector<std::string_view> folder_variables() {
  std::vector<std::string_view> variables;
  for (const KnownDriver& row : kKnownDrivers) {
    const std::string_view variable = row.quirks.setup.folder_variable;
    if (!variable.empty() && std::ranges::count(variables, variable) == 0)
      variables.push_back(variable);
  }
  return variables;
}

Quirks quirks_of(const DeviceInfo& device, Architecture host) {
  const auto* known = std::ranges::find_if(kKnownDrivers, [&](const KnownDriver& row) {
    return matches(row, device) && row.host.value_or(host) == host;
  });
  Quirks quirks = known != std::end(kKnownDrivers) ? known->quirks : Quirks();
  if (device.platform.starts_with("Portable") && device.kind == DeviceKind::Cpu)
    adjust_for_pocl(quirks, device);
  if (device.platform.starts_with("NVIDIA")) adjust_for_nvidia(quirks, device);
  if (device.platform == "rusticl") adjust_for_rusticl(quirks, device);
  quirks.is_tested = std::ranges::any_of(kTestedDrivers, [&](const TestedDriver& row) {
    return matches(row, device) && device.driver.starts_with(row.version);
  });
  return quirks;
}

}  // namespace ocellus::opencl
