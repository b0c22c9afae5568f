// The long form of the self-check: every family, in every precision.
#include <algorithm>

#include "backends/backend.h"
#include "backends/opencl/check/comparison.h"
#include "backends/opencl/driver/ceilings.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/schedule/family.h"
#include "graph/base/fail.h"

namespace ocellus {
namespace opencl {
namespace {

std::vector<std::string> features_of(const Target& target) {
  const Capabilities& device = target.device;
  std::vector<std::string> features;
  for (const auto& [feature, is_there] : std::vector<std::pair<std::string, bool>>{
           {fmt::format("work-groups of {}", device.groups.max_size), true},
           {fmt::format("{} KiB of local memory", device.memory.local_bytes >> 10),
            device.memory.local_bytes > 0},
           {"half arithmetic", device.floats.has_halves},
           {"f64", device.floats.has_f64},
           {"correctly rounded division", device.floats.divides_exactly},
           {"images", device.memory.image_texels > 0},
           {"sub-groups", device.groups.has_sub_groups},
           {"integer dot products", device.dots.terms > 1},
           {"tensor cores", device.ptx.has_tensor_cores},
           {"warpgroup products", device.ptx.warpgroup_local_bytes > 0},
           {"chains", target.has_persistent_kernels()}}) {
    if (is_there) features.push_back(feature);
  }
  return features;
}

}  // namespace
}  // namespace opencl

SelfTest check_opencl_device(SessionOptions options) {
  options.cache_dir = "";
  opencl::Context context(options);
  SelfTest test{.device = context.device().info};
  std::vector<std::string> names;
  for (const opencl::Family* family : opencl::families()) names.emplace_back(family->name);
  for (const Precision precision : {Precision::Fp32, Precision::Fp16, Precision::Fp16Fast}) {
    options.precision = precision;
    const opencl::Target target = opencl::find_target(context, options, true);
    if (precision == Precision::Fp32 && context.device().has_clock())
      test.ceilings = opencl::measure_ceilings(context, target);
    if (precision == Precision::Fp16Fast && !target.multiplies_halves()) continue;
    test.features = opencl::features_of(target);
    for (opencl::FamilyOutcome& outcome : opencl::check_families(context, target, names))
      test.checks.push_back(std::move(outcome.check));
  }
  for (const std::string& name : names) {
    if (std::ranges::count(test.checks, name, &FamilyCheck::family) == 0)
      test.unused_families.push_back(name);
  }
  return test;
}

}  // namespace ocellus
