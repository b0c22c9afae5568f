#include "backends/opencl/driver/target.h"

#include <algorithm>

namespace ocellus::opencl {

std::int64_t Target::private_bytes() const {
  if (quirks.stack_bytes > 0) return quirks.stack_bytes;
  return device.kind == DeviceKind::Cpu ? 256 << 10 : 4 << 10;
}

Target make_target(Capabilities device, const Quirks& quirks, Schedule style, Precision precision) {
  if (style == Schedule::Automatic) {
    const bool is_mobile = quirks.is_mobile || !device.has_local_memory;
    style = device.kind == DeviceKind::Cpu ? Schedule::Cpu
            : is_mobile                    ? Schedule::Mobile
                                           : Schedule::Gpu;
  }
  if (style == Schedule::Mobile) {
    device.local_bytes = 0;
    device.max_group_size = std::min<std::int64_t>(device.max_group_size, 64);
  }
  return {device, quirks, style, precision};
}

DeviceTraits traits_of(const Target& target) {
  // A CPU that is given a GPU's style stands in for a modest GPU, however many cores it has.
  constexpr std::int64_t kStandInUnits = 16;
  const Capabilities& device = target.device;
  const auto units =
      static_cast<double>(device.kind == DeviceKind::Cpu ? kStandInUnits : device.compute_units);
  const UnitRates& rates = target.quirks.rates;
  DeviceTraits traits{.compute_units = device.compute_units,
                      .max_buffer_bytes = device.max_buffer_bytes,
                      .launches_are_dear = !target.has_cpu_style(),
                      .stages_inputs = target.style != Schedule::Mobile,
                      .stores_halves = target.precision == Precision::Fp16,
                      .fuses_attention = target.has_cpu_style() ||
                                         (device.local_bytes > 0 && device.max_group_size >= 256),
                      .costs = {rates.launch_seconds, units * rates.operations_per_second,
                                units * rates.loads_per_second, units * rates.bytes_per_second},
                      .takes_serial_forms = target.has_cpu_style(),
                      .packs_pictures = device.has_tensor_cores,
                      .dot_terms = device.dot_terms};
  traits.costs.step_seconds = target.chains() ? rates.step_seconds : rates.launch_seconds;
  return traits;
}

}  // namespace ocellus::opencl
