// What differs among GPUs: how they are recognised, half arithmetic, division and bounded launches.
#include <cmath>

#include "backends/opencl/driver/probes.h"
#include "tests/support/by_hand.h"
#include "tests/support/layers.h"

namespace ocellus::testing {
namespace {

opencl::Target target_for(const std::string& name, const std::string& vendor,
                          const std::string& platform) {
  const DeviceInfo info{
      .name = name, .kind = DeviceKind::Gpu, .platform = platform, .vendor = vendor};
  // Mesa reports global local memory for every GPU.
  return opencl::make_target(
      {.kind = DeviceKind::Gpu, .memory = {.has_local = platform != "rusticl"}},
      opencl::quirks_of(info), Schedule::Automatic, Precision::Fp32);
}

TEST(Recognition, HoldsUnderTheMakersNamesAndMesas) {
  for (const auto& [name, vendor, platform, style, favourite] :
       std::vector<std::tuple<std::string, std::string, std::string, Schedule, std::string>>{
           {"Mali-G610 r0p0", "ARM", "ARM Platform", Schedule::Mobile, ""},
           {"Mali-G610 (Panfrost)", "Arm", "rusticl", Schedule::Mobile, ""},
           {"QUALCOMM", "QUALCOMM", "QUALCOMM Snapdragon(TM)", Schedule::Mobile, "images"},
           {"FD660", "Qualcomm", "rusticl", Schedule::Mobile, "images"},
           {"Intel(R) Iris(R) Xe Graphics", "Intel(R) Corporation", "Intel(R) OpenCL Graphics",
            Schedule::Gpu, "broadcast"},
           {"Mesa Intel(R) Xe Graphics (TGL GT2)", "Intel", "rusticl", Schedule::Gpu, "broadcast"},
           {"gfx90c", "Advanced Micro Devices, Inc.", "AMD Accelerated Parallel Processing",
            Schedule::Gpu, ""},
           {"AMD Radeon Graphics (radeonsi, renoir)", "AMD", "rusticl", Schedule::Gpu, ""},
           {"V3D 7.1", "Broadcom", "rusticl", Schedule::Mobile, ""}}) {
    const opencl::Target target = target_for(name, vendor, platform);
    EXPECT_EQ(target.style, style) << name;
    EXPECT_EQ(target.favourite_family, favourite) << name;
    EXPECT_FALSE(target.quirks.is_tested) << name;
  }
}

TEST(Recognition, AnotherVersionOfATestedDriverIsUntested) {
  DeviceInfo info{.kind = DeviceKind::Cpu,
                  .platform = "Portable Computing Language",
                  .driver = "3.1+debian",
                  .vendor = "AuthenticAMD"};
  EXPECT_TRUE(opencl::quirks_of(info).is_tested);
  info.driver = "7.1";
  EXPECT_FALSE(opencl::quirks_of(info).is_tested);
}

TEST(Recognition, ATestedDriverOnAnotherKindOfProcessorIsUntested) {
  EXPECT_FALSE(opencl::quirks_of({.name = "pthread-cortex-a76",
                                  .kind = DeviceKind::Cpu,
                                  .platform = "Portable Computing Language",
                                  .driver = "3.1+debian",
                                  .vendor = "ARM"})
                   .is_tested);
}

TEST(Recognition, AnArmCpuHasTwiceTheRegistersOfAnX86WithVectorsOfFour) {
  const auto pocl_on = [](opencl::Architecture host) {
    const DeviceInfo info{.kind = DeviceKind::Cpu, .platform = "Portable Computing Language"};
    return opencl::make_target({.floats = {.vector_width = 4}}, opencl::quirks_of(info, host),
                               Schedule::Automatic, Precision::Fp32);
  };
  const opencl::Target arm = pocl_on(opencl::Architecture::Arm);
  const opencl::Target other = pocl_on(opencl::Architecture::Other);
  EXPECT_EQ(arm.vector_registers(), 32);
  EXPECT_EQ(other.vector_registers(), 16);
  EXPECT_TRUE(arm.quirks.compiler.has_slow_halves);
  EXPECT_FALSE(other.quirks.compiler.has_slow_halves);
  EXPECT_TRUE(arm.quirks.compiler.confuses_items) << "it is still PoCL";
}

opencl::Capabilities as_scheduled(const std::string& name, const std::string& platform,
                                  int64_t reported_units) {
  return opencl::make_target(
             {.kind = DeviceKind::Gpu, .compute_units = reported_units},
             opencl::quirks_of({.name = name, .kind = DeviceKind::Gpu, .platform = platform}),
             Schedule::Automatic, Precision::Fp32)
      .device;
}

TEST(Recognition, AGpuHasAsManyUnitsUnderMesaAsUnderItsMakersDriver) {
  // 96 execution units in 6 subslices, and 12 compute units in 6 pairs.
  EXPECT_EQ(as_scheduled("Intel(R) Iris(R) Xe", "Intel(R) OpenCL Graphics", 96).compute_units, 6);
  EXPECT_EQ(as_scheduled("Mesa Intel(R) Xe Graphics (TGL GT2)", "rusticl", 6).compute_units, 6);
  EXPECT_EQ(as_scheduled("AMD Radeon 680M (radeonsi, rembrandt)", "rusticl", 12).compute_units, 6);
  EXPECT_EQ(as_scheduled("AMD Radeon Graphics (radeonsi, renoir)", "rusticl", 8).compute_units, 8);
}

TEST(Recognition, RadeonsBeforeRdnaHaveWavesOf64UnderMesa) {
  for (const auto& [name, wave] :
       {std::pair("AMD Radeon Graphics (radeonsi, renoir, LLVM 19.1.7)", 64),
        {"AMD Radeon RX 580 Series (POLARIS10, DRM 3.49)", 64},
        {"AMD Radeon Vega 8 Graphics (raven, LLVM 15.0.6)", 64},
        {"AMD Radeon RX 6600 (radeonsi, navi23, LLVM 19.1.7)", 32}})
    EXPECT_EQ(as_scheduled(name, "rusticl", 8).groups.wave_size, wave) << name;
}

TEST(Images, NoKernelWritesToABufferThatItReadsAsOne) {
  TestGraph test;
  const std::string first =
      add_convolution(test, test.input(random_tensor({1, 8, 6, 7}, 1)), {8, 8});
  std::string x = first;
  for (int layer = 0; layer < 3; ++layer)
    x = test.add("Relu", {test.add("Add", {add_convolution(test, x, {8, 8, 3}), first})});
  test.output(add_convolution(test, x, {8, 4}));
  SessionOptions options = on_opencl(Schedule::Mobile);
  options.kernel_family = "images";
  ByHand steps(test, options);
  if (steps.target.device.memory.image_texels == 0) GTEST_SKIP() << "needs images";
  const opencl::CompiledPlan compiled = steps.compile(steps.plan(traits_of(steps.target)));
  int pairs = 0;
  for (const opencl::Launch& launch : compiled.launches) {
    for (const auto& [number, type] : launch.images) {
      const opencl::Binding& read = launch.arguments[number];
      const opencl::Binding& written = launch.arguments[0];
      if (read.kind != opencl::Binding::Kind::Pool || written.kind != read.kind) continue;
      EXPECT_NE(compiled.pool.placements[read.index].buffer,
                compiled.pool.placements[written.index].buffer);
      ++pairs;
    }
  }
  EXPECT_GE(pairs, 3);
  EXPECT_TRUE(all_agree(steps.run(compiled), test.run(on_reference())));
}

TEST(HalfArithmetic, StaysCloseOrIsPlainFp16) {
  const TestGraph test = small_classifier(1, 13);
  SessionOptions options = on_opencl(Schedule::Mobile);
  options.precision = Precision::Fp16;
  const std::vector<Tensor> stored = test.run(options);
  options.precision = Precision::Fp16Fast;
  const std::vector<Tensor> multiplied = test.run(options);
  EXPECT_LT(relative_error(multiplied, test.run(on_reference())), 3e-3);
  opencl::Context context(options);
  EXPECT_EQ(identical(multiplied[0], stored[0]),
            !opencl::find_target(context, options).device.floats.has_halves);
}

TEST(Division, IsCorrectedWhereATieDecidesAnInteger) {
  // Each quotient is exactly k + 1/2.
  Values halves;
  for (int k = 0; k < 100; ++k) halves.push_back(7 * (k + 0.5));
  TestGraph test;
  const std::string x = test.input(f32({100}, halves));
  test.output(test.add("QuantizeLinear", {x, test.input(f32({}, {7}))}));
  ByHand steps(test, on_opencl(Schedule::Gpu));
  steps.target.device.floats.divides_exactly = false;
  opencl::CompiledPlan compiled = steps.compile(steps.plan(traits_of(steps.target)));
  // As on a device whose quotients are two units in the last place too large.
  std::string& source = compiled.pieces.at(0).source;
  const size_t place = source.find("(a, b, a / b)");
  ASSERT_NE(place, std::string::npos);
  source.replace(place, 13, "(a, b, a / b * (1 + 0x1p-22f))");
  EXPECT_TRUE(same(steps.run(compiled)[0], test.run(on_reference())[0]));
}

TEST(BoundedLaunches, SplitKernelsAndChangeNoResult) {
  const TestGraph test = small_classifier(2, 21);
  const std::vector<Tensor> expected = test.run(on_reference());
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Mobile}) {
    SessionOptions options = on_opencl(schedule);
    options.max_launch_ms = 1e-9;  // No launch keeps to that, so each takes one work-group.
    Session session(test.model(), options);
    for (int run = 0; run < 2; ++run) {
      const int64_t before = session.counters().launches;
      const Outputs outputs = session.run(test.feed());
      EXPECT_TRUE(all_agree({outputs.begin(), outputs.end()}, expected));
      EXPECT_GT(session.counters().launches - before,
                std::ssize(session.plan(test.feed()).kernels));
    }
  }
}

TEST(BoundedLaunches, ABoundThatIsNoTimeIsRefused) {
  for (const double bound : {-1.0, std::nan("")})
    EXPECT_TRUE(
        fails_with([&] { Session(doubler(), {.max_launch_ms = bound}); }, {"max_launch_ms"}));
}

}  // namespace
}  // namespace ocellus::testing
