// GPUs that need not be present: what each would answer to OpenCL's queries.
#pragma once

#include <map>

#include "backends/opencl/driver/target.h"

namespace ocellus::cli {

struct DescribedDevice {
  DeviceInfo info;
  opencl::Capabilities capabilities;
};

/// By the name that its compiler, or its maker, gives it.
std::map<std::string, DescribedDevice> described_devices();

}  // namespace ocellus::cli
