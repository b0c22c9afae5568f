#include "backends/opencl/driver/target.h"

#include <fmt/core.h>

#include <algorithm>

namespace ocellus::opencl {

std::int64_t Target::private_bytes() const {
  if (quirks.hardware.stack_bytes > 0) return quirks.hardware.stack_bytes;
  return device.kind == DeviceKind::Cpu ? 256 << 10 : 4 << 10;
}

std::int64_t Target::vector_registers() const {
  if (quirks.hardware.vector_registers > 0) return quirks.hardware.vector_registers;
  return device.floats.vector_width == 16 ? 32 : 16;
}

Target make_target(Capabilities device, const Quirks& quirks, Schedule style, Precision precision) {
  device.memory.has_local = device.memory.has_local || quirks.hardware.has_local_memory;
  device.compute_units = (device.compute_units - 1) / quirks.hardware.units_in_core + 1;
  if (quirks.hardware.wave_size > 0) device.groups.wave_size = quirks.hardware.wave_size;
  if (style == Schedule::Automatic) {
    style = quirks.hardware.is_mobile        ? Schedule::Mobile
            : device.kind == DeviceKind::Cpu ? Schedule::Cpu
            : device.memory.has_local        ? Schedule::Gpu
                                             : Schedule::Mobile;
  }
  if (style == Schedule::Mobile) {
    device.memory.local_bytes = 0;
    device.groups.max_size = std::min(device.groups.max_size,
                                      std::max<std::int64_t>(quirks.tuning.tiles.group_size, 64));
  }
  Target target{device, quirks, style, precision};
  target.favourite_family = quirks.tuning.favourite_family;
  // No other family multiplies in half.
  if (target.favourite_family.empty() && target.multiplies_halves() && !target.has_cpu_style())
    target.favourite_family = "direct";
  return target;
}

std::string macros_of(const Target& target) {
  const Capabilities& device = target.device;
  const Quirks& quirks = target.quirks;
  // 64-bit indices spare a 64-bit CPU a sign extension at each access.
  const bool is_wide = device.kind == DeviceKind::Cpu && device.memory.address_bits == 64;
  std::string macros;
  for (const auto& [name, holds] : {std::pair("WIDE_INDICES", is_wide),
                                    {"LOOSE_TENSORS", target.takes_loose_tensors()},
                                    {"HAS_PTX", device.ptx.is_available},
                                    {"HAS_HALVES", target.multiplies_halves()},
                                    {"HAS_SIGNED_DOTS", device.dots.is_signed},
                                    {"HAS_FAST_FMA", quirks.compiler.has_fast_fma},
                                    {"HAS_SLOW_MATH", quirks.compiler.has_slow_math},
                                    {"MIXES_PERIODIC_LANES", quirks.compiler.mixes_periodic_lanes},
                                    {"SPOILS_NARROW_LOOPS", quirks.compiler.spoils_narrow_loops},
                                    {"CONFUSES_ITEMS", quirks.compiler.confuses_items},
                                    {"IGNORES_UNROLLING", quirks.compiler.ignores_unrolling},
                                    {"REORDERS_SUMS", quirks.compiler.reorders_sums}}) {
    if (holds) macros += fmt::format("#define {}\n", name);
  }
  if (device.ptx.is_available)
    macros += fmt::format("#define PTX_GENERATION {}\n", device.ptx.generation);
  if (device.dots.form != ByteDots::None)
    macros += fmt::format("#define BYTE_DOTS {}\n", static_cast<int>(device.dots.form));
  return macros;
}

DeviceTraits traits_of(const Target& target) {
  // A CPU that is given a GPU's style stands in for a modest GPU, however many cores it has.
  constexpr std::int64_t kStandInUnits = 16;
  const Capabilities& device = target.device;
  const auto units =
      static_cast<double>(device.kind == DeviceKind::Cpu ? kStandInUnits : device.compute_units);
  const UnitRates& rates = target.quirks.tuning.rates;
  DeviceTraits traits{.compute_units = device.compute_units,
                      .max_buffer_bytes = device.memory.max_buffer_bytes,
                      .launches_are_expensive = !target.has_cpu_style(),
                      .stages_inputs = target.style != Schedule::Mobile,
                      .stores_halves = target.precision != Precision::Fp32,
                      .fuses_attention = target.has_cpu_style() || (device.memory.local_bytes > 0 &&
                                                                    device.groups.max_size >= 256),
                      .costs = {rates.launch_seconds, units * rates.operations_per_second,
                                units * rates.loads_per_second, units * rates.bytes_per_second},
                      .takes_serial_forms = target.has_cpu_style(),
                      .packs_pictures = device.ptx.has_tensor_cores,
                      .dot_terms = device.dots.terms,
                      .dots_only_bytes = device.dots.form != ByteDots::None,
                      .has_signed_dots = device.dots.is_signed,
                      .copies_bytes = device.dots.form == ByteDots::Ptx && device.ptx.has_mma(),
                      .rounds_operands = device.ptx.has_tensor_cores,
                      .sums_halves = target.multiplies_halves()};
  traits.costs.stage_seconds =
      target.has_persistent_kernels() ? rates.stage_seconds : rates.launch_seconds;
  traits.has_warpgroups = device.ptx.has_tensor_cores && device.ptx.warpgroup_local_bytes > 0;
  traits.has_doubles = device.floats.has_f64;
  return traits;
}

}  // namespace ocellus::opencl
