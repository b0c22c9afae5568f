// What kernels record that they need, and what devices are taken to be.
#include "backends/opencl/compiler.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/emit/draft.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

Plan plan_for(const TestGraph& test, const opencl::Target& target) {
  return make_plan(lower(test.graph, test.shapes()).program, opencl::traits_of(target));
}

opencl::Needs needs_of(const TestGraph& test) {
  const Program program = plan_for(test, {}).program;
  return opencl::emit_kernels(program, {}, opencl::choose_schedules(program, {})).at(0).needs;
}

/// From floats to floats, by way of `type`.
TestGraph square_root_in(DataType type) {
  TestGraph test;
  const std::string x = test.input(filled({5}, 4));
  const std::string root = test.add("Sqrt", {test.add("Cast", {x}, {{"to", to_onnx_type(type)}})});
  return test.output(test.add("CastLike", {root, x}));
}

TEST(Needs, FollowWhatIsComputed) {
  EXPECT_FALSE(needs_of(square_root_in(DataType::F32)).doubles);
  EXPECT_TRUE(needs_of(square_root_in(DataType::F64)).doubles);
  EXPECT_TRUE(needs_of(single_node("Identity", {filled({5}, 4, DataType::F64)})).doubles);
  EXPECT_TRUE(needs_of(square_root_in(DataType::F32)).helpers.empty());
  EXPECT_EQ(needs_of(single_node("Erf", {filled({5}, 4)})).helpers,
            std::vector<std::string_view>{"helpers/math.cl"});
}

TEST(Needs, AreNotReadFromTheText) {
  Program program;
  const Primitive primitive{.output = program.add_tensor(DataType::F32, {1}),
                            .value = number(DataType::F32, 0)};
  const opencl::Target target;
  opencl::Draft draft({program, primitive, target});
  draft.source.line("// A double buffer, with no exp(x) and no gather_bytes.");
  const opencl::Kernel kernel = draft.finish({}, 1, "");
  EXPECT_FALSE(kernel.needs.doubles);
  EXPECT_TRUE(kernel.needs.helpers.empty());
}

TEST(Needs, ADeviceWithoutDoublesRefusesThemByTheNodesName) {
  opencl::Context context(on_opencl());
  opencl::Target target = opencl::find_target(context, {});
  target.device.floats.has_f64 = false;
  const auto compile = [&](const TestGraph& test) {
    opencl::Compiler{context, target, test.graph, GraphDigest(test.graph)}.compile(
        plan_for(test, target));
  };
  compile(square_root_in(DataType::F32));
  EXPECT_TRUE(fails_with([&] { compile(square_root_in(DataType::F64)); }, {"f64", "'Cast0'"}));
}

TEST(Quirks, AreFoundByPlatformDeviceAndKind) {
  using opencl::quirks_of;
  EXPECT_TRUE(quirks_of({"pthread", DeviceKind::Cpu, "Portable Computing Language"})
                  .launches.allows_persistent_kernels);
  EXPECT_FALSE(quirks_of({"A100", DeviceKind::Gpu, "Portable Computing Language"})
                   .launches.allows_persistent_kernels);
  EXPECT_TRUE(quirks_of({"Xeon", DeviceKind::Cpu, "Intel(R) OpenCL"}).compiler.reorders_sums);
  const opencl::Quirks phone = quirks_of({"Mali-G610 r0p0", DeviceKind::Gpu, "ARM Platform"});
  const opencl::Target target =
      opencl::make_target({.kind = DeviceKind::Gpu, .groups = {.max_size = 512}}, phone,
                          Schedule::Automatic, Precision::Fp32);
  EXPECT_EQ(target.style, Schedule::Mobile);
  EXPECT_EQ(target.device.memory.local_bytes, 0);
  EXPECT_EQ(target.device.groups.max_size, 64);
}

}  // namespace
}  // namespace ocellus::testing
