#include "tests/support/forced_family.h"

#include "backends/opencl/driver/probes.h"

namespace ocellus::testing {
namespace {

bool is_portable(const std::string& family) {
  return family == "blocked" || family == "group_attention";
}

opencl::Capabilities probe_in_halves() {
  SessionOptions options = on_opencl();
  options.precision = Precision::Fp16;
  opencl::Context context(options);
  return opencl::find_target(context, options).device;
}

}  // namespace

void WithForcedFamily::SetUp() {
  static const opencl::Capabilities device = probe_in_halves();
  if (!is_portable(family()) && !device.has_tensor_cores) GTEST_SKIP() << "needs tensor cores";
  if (family() == "warpgroups" && device.warpgroup_local_bytes == 0)
    GTEST_SKIP() << "needs a Hopper GPU";
}

SessionOptions WithForcedFamily::options() {
  SessionOptions options = on_backend("gpu_kernels");
  options.precision = is_portable(family()) ? Precision::Fp32 : Precision::Fp16;
  options.chains = number() % 2 == 0;
  options.kernel_family = family();
  return options;
}

}  // namespace ocellus::testing
