// The self-check refuses a family that its case does not reach, so each must reach its own.
#include "backends/opencl/check/comparison.h"
#include "backends/opencl/schedule/choose.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

opencl::Target described_target(const std::string& platform, const std::string& name,
                                Precision precision) {
  const bool is_cpu = platform == "Portable";
  const bool has_ptx = platform == "NVIDIA";
  const DeviceKind kind = is_cpu ? DeviceKind::Cpu : DeviceKind::Gpu;
  return opencl::make_target(
      {.kind = kind,
       .compute_units = 32,
       .memory = {.max_buffer_bytes = 1 << 30, .local_bytes = 48 << 10, .image_texels = 1 << 27},
       .groups = {.max_size = 256, .has_sub_groups = name == "Intel", .can_wait = has_ptx},
       .floats = {.has_halves = !is_cpu && !has_ptx},
       .ptx = {.is_available = has_ptx,
               .generation = name == "Tesla T4" ? opencl::kPtxWithMatrices : opencl::kPtxWithCopies,
               .has_tensor_cores = has_ptx && precision != Precision::Fp32,
               .warpgroup_local_bytes = name == "H100" ? 227 << 10 : 0}},
      opencl::quirks_of({.name = name, .kind = kind, .platform = platform}), Schedule::Automatic,
      precision);
}

TEST(CheckCases, ReachEveryFamilyThatAppliesToANetwork) {
  for (const auto& [platform, name] : {std::pair("Portable", ""),
                                       {"NVIDIA", "H100"},
                                       {"NVIDIA", "Tesla T4"},
                                       {"", "Intel"},
                                       {"", "AMD"},
                                       {"", "Mali"},
                                       {"", "Adreno"}}) {
    for (const Precision precision : {Precision::Fp32, Precision::Fp16Fast}) {
      const opencl::Target target = described_target(platform, name, precision);
      std::set<std::string> names;
      for (const TestGraph& test : {small_classifier(1, 64), small_transformer(200, 32, false)}) {
        const Plan plan = make_plan(lower(test.graph, test.shapes()).program, traits_of(target));
        for (const Primitive& primitive : plan.program.primitives) {
          for (const opencl::Family* family : opencl::families()) {
            if (family->applies({plan.program, primitive, target})) names.emplace(family->name);
          }
        }
      }
      EXPECT_GE(names.size(), 3U);
      // cp.async came with Ampere.
      if (target.device.ptx.generation == opencl::kPtxWithMatrices) {
        EXPECT_FALSE(names.contains("pipelined"));
      }
      for (const std::string& family : names)
        EXPECT_TRUE(opencl::can_check(target, family)) << platform << name << ": " << family;
    }
  }
}

}  // namespace
}  // namespace ocellus::testing
