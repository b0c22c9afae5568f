#include "tools/cross_check/devices.h"

namespace ocellus::cli {
namespace {

DescribedDevice gpu(const std::string& name, std::int64_t units, std::int64_t group_size,
                    std::int64_t local_bytes) {
  return {{.name = name, .kind = DeviceKind::Gpu},
          {.kind = DeviceKind::Gpu,
           .address_bits = 64,
           .compute_units = units,
           .vector_width = 4,
           .max_group_size = group_size,
           .local_bytes = local_bytes,
           .max_buffer_bytes = 1 << 30,
           .has_halves = true,
           .image_texels = 1 << 27}};
}

DescribedDevice intel(const std::string& name, std::int64_t units, std::int64_t group_size) {
  DescribedDevice device = gpu(name, units, group_size, 64 << 10);
  device.capabilities.has_sub_groups = true;
  device.capabilities.wave_size = 8;
  return device;
}

DescribedDevice radeon(std::int64_t units, std::int64_t wave_size) {
  DescribedDevice device = gpu("AMD Radeon Graphics", units, 256, 64 << 10);
  device.capabilities.wave_size = wave_size;
  return device;
}

DescribedDevice mobile(const std::string& name, std::int64_t units) {
  DescribedDevice device = gpu(name, units, 256, 32 << 10);
  device.info.platform = "rusticl";
  device.capabilities.divides_exactly = false;
  return device;
}

}  // namespace

std::map<std::string, DescribedDevice> described_devices() {
  return {{"tgllp", intel("Intel(R) Iris(R) Xe Graphics", 96, 512)},
          {"dg2", intel("Intel(R) Arc(TM) A770 Graphics", 512, 1024)},
          {"gfx90c", radeon(8, 64)},
          {"gfx1035", radeon(6, 32)},
          {"mali-g610", mobile("Mali-G610", 4)},
          {"adreno-660", mobile("QUALCOMM Adreno(TM) 660", 2)}};
}

}  // namespace ocellus::cli
