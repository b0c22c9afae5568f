#include "tests/support/forced_family.h"

#include "backends/opencl/driver/probes.h"

namespace ocellus::testing {
namespace {

bool is_direct(const std::string& family) {
  return family == "direct" || family == "images" || family == "broadcast";
}

bool needs_tensor_cores(const std::string& family) {
  return family == "tensor_cores" || family == "pipelined" || family == "patches" ||
         family.starts_with("warp");
}

opencl::Capabilities probe_in_halves() {
  SessionOptions options = on_opencl();
  options.precision = Precision::Fp16;
  opencl::Context context(options);
  return opencl::find_target(context, options).device;
}

}  // namespace

std::string lack_for(const std::string& family, const opencl::Capabilities& device) {
  if (needs_tensor_cores(family) && !device.ptx.has_tensor_cores) return "needs tensor cores";
  if ((family.starts_with("warpgroup") || family == "patches") &&
      device.ptx.warpgroup_local_bytes == 0)
    return "needs a Hopper GPU";
  if (family == "images" && device.memory.image_texels == 0) return "needs images";
  return family == "broadcast" && !device.groups.has_sub_groups ? "needs sub-groups" : "";
}

std::string lack_for(const std::string& family) {
  static const opencl::Capabilities device = probe_in_halves();
  return lack_for(family, device);
}

void WithForcedFamily::SetUp() {
  if (const std::string lack = lack_for(family()); !lack.empty()) GTEST_SKIP() << lack;
}

SessionOptions WithForcedFamily::options() {
  SessionOptions options = on_backend("gpu_kernels");
  if (needs_tensor_cores(family())) options.precision = Precision::Fp16;
  if (is_direct(family()) && number() % 2 == 1) options.precision = Precision::Fp16Fast;
  options.chains = number() % 2 == 0;
  options.kernel_family = family();
  return options;
}

}  // namespace ocellus::testing
