#include "tools/cross_check/devices.h"

namespace ocellus::cli {
namespace {

DescribedDevice gpu(const std::string& name, std::int64_t units, std::int64_t group_size,
                    std::int64_t local_bytes) {
  return {{.name = name, .kind = DeviceKind::Gpu},
          {.kind = DeviceKind::Gpu,
           .compute_units = units,
           .memory = {.address_bits = 64,
                      .max_buffer_bytes = 1 << 30,
                      .local_bytes = local_bytes,
                      .image_texels = 1 << 27},
           .groups = {.max_size = group_size},
           .floats = {.vector_width = 4, .has_halves = true}}};
}

DescribedDevice intel(const std::string& name, std::int64_t units, std::int64_t group_size) {
  DescribedDevice device = gpu(name, units, group_size, 64 << 10);
  device.capabilities.groups.has_sub_groups = true;
  device.capabilities.groups.wave_size = 8;
  return device;
}

DescribedDevice radeon(std::int64_t units, std::int64_t wave_size) {
  DescribedDevice device = gpu("AMD Radeon Graphics", units, 256, 64 << 10);
  device.capabilities.groups.wave_size = wave_size;
  return device;
}

DescribedDevice mobile(const std::string& name, std::int64_t units) {
  DescribedDevice device = gpu(name, units, 256, 32 << 10);
  device.info.platform = "rusticl";
  device.capabilities.floats.divides_exactly = false;
  return device;
}

DescribedDevice hopper() {
  DescribedDevice device = gpu("NVIDIA H100", 132, 1024, 48 << 10);
  device.info.platform = "NVIDIA CUDA";
  device.capabilities.memory.max_buffer_bytes = std::int64_t{16} << 30;
  device.capabilities.floats = {.vector_width = 4, .has_f64 = true};
  device.capabilities.groups.can_wait = true;
  device.capabilities.ptx = {
      .is_available = true, .has_tensor_cores = true, .warpgroup_local_bytes = 227 << 10};
  return device;
}

}  // namespace

std::map<std::string, DescribedDevice> described_devices() {
  return {{"tgllp", intel("Intel(R) Iris(R) Xe Graphics", 96, 512)},
          {"dg2", intel("Intel(R) Arc(TM) A770 Graphics", 512, 1024)},
          {"gfx90c", radeon(8, 64)},
          {"gfx1035", radeon(6, 32)},
          {"h100", hopper()},
          {"mali-g610", mobile("Mali-G610", 4)},
          {"adreno-660", mobile("QUALCOMM Adreno(TM) 660", 2)}};
}

}  // namespace ocellus::cli
