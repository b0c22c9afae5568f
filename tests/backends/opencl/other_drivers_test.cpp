// Drivers that are not here, as the test driver describes them.
#include <cstdlib>

#include "backends/opencl/driver/probes.h"
#include "graph/base/system/environment.h"
#include "tests/support/layers.h"
#include "tests/support/test_driver.h"

namespace ocellus::testing {
namespace {

opencl::Target probed_target(const SessionOptions& options) {
  opencl::Context context(options);
  return opencl::find_target(context, options, /*has_integer_layers=*/true);
}

/// From here on each probe is noted, and passes without running its instructions.
void pass_probes(std::vector<std::string>& sources) {
  driver.edit_source = [&](std::string& source) {
    if (source.find(" probe(") == std::string::npos) return;
    sources.push_back(source);
    source = "__kernel void probe(volatile __global uint* words) { atomic_inc(words); }";
  };
}

TEST(Clover, IsNotTakenAndIsNamed) {
  const PretendedDevice device("Clover", "AMD Radeon RX 580 Series");
  device.answer(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU});
  device.answer_text(CL_DEVICE_VERSION, "OpenCL 1.1 Mesa 22.3.6");
  EXPECT_TRUE(fails_with([] { Session(doubler(), on_opencl()); }, {"Clover", "OpenCL 1.1", "1.2"}));
  EXPECT_TRUE(fails_with([] { list_devices(); }, {"RX 580", "OpenCL 1.1"}));
}

TEST(Rusticl, WithoutADeviceNamesItsVariable) {
  if (os::variable("RUSTICL_ENABLE")) GTEST_SKIP() << "RUSTICL_ENABLE is set";
  const PretendedDevice device("rusticl", "");
  driver.lists_no_devices = true;
  EXPECT_TRUE(fails_with([] { Session(doubler(), on_opencl()); }, {"RUSTICL_ENABLE", "radeonsi"}));
  EXPECT_TRUE(fails_with([] { list_devices(); }, {"RUSTICL_ENABLE"}));
}

TEST(Llvmpipe, ARunWhoseLoopsWereCutShortIsAnError) {
  const PretendedDevice device("rusticl", "llvmpipe (LLVM 15.0.6, 256 bits)");
  SessionOptions options = on_opencl();
  options.self_check = SelfCheck::Never;
  const TestGraph test = single_node("Neg", {f32({2}, {1, -2})});
  EXPECT_TRUE(same(test.run(options)[0], f32({2}, {-1, 2})));
  // As once an item has spent its iterations: each loop ends after its first.
  driver.edit_source = [](std::string& source) {
    source.insert(0, "#define while(condition) if (condition)\n");
  };
  EXPECT_TRUE(fails_with([&] { test.run(options); }, {"llvmpipe", "65,535"}));
}

TEST(KhronosDotProduct, IsTakenOnlyInAFormThatIsAccelerated) {
  const PretendedDevice device("rusticl", "AMD Radeon Graphics");
  device.answer(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU});
  device.answer_text(CL_DEVICE_EXTENSIONS, "cl_khr_integer_dot_product");
  std::vector<std::string> probes;
  pass_probes(probes);
  const auto with = [&](const cl_device_integer_dot_product_acceleration_properties_khr& forms) {
    device.answer(CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR, forms);
    const opencl::Capabilities found = probed_target(on_opencl()).device;
    return std::pair(found.dots.form, found.dots.is_signed);
  };
  // Signed, unsigned and mixed; then the same with a sum.
  EXPECT_EQ(with({0, 0, 0, 0, 0, 0}), std::pair(opencl::ByteDots::None, false));
  EXPECT_EQ(with({1, 1, 0, 1, 1, 0}), std::pair(opencl::ByteDots::Khronos, true));
  EXPECT_EQ(with({1, 1, 1, 1, 1, 1}), std::pair(opencl::ByteDots::Khronos, false));
}

struct NvidiaGpu {
  std::string name;
  cl_uint major;
  cl_uint minor;
  bool has_persistent_kernels;
  bool has_tensor_cores;
};

const std::vector<NvidiaGpu> kOlderGpus = {{"NVIDIA GeForce GTX 1080", 6, 1, false, false},
                                           {"Tesla V100-SXM2-16GB", 7, 0, true, false},
                                           {"NVIDIA GeForce GTX 1660", 7, 5, true, false},
                                           {"NVIDIA GeForce RTX 2070", 7, 5, true, true},
                                           {"Tesla T4", 7, 5, true, true}};

struct PretendedNvidia : PretendedDevice {
  explicit PretendedNvidia(const NvidiaGpu& gpu) : PretendedDevice("NVIDIA CUDA", gpu.name) {
    answer(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU});
    answer(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, gpu.major);
    answer(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, gpu.minor);
  }
};

TEST(OlderNvidia, IsProbedForWhatItsGenerationHas) {
  const ScratchFolder cache;
  const SessionOptions options{.precision = Precision::Fp16, .cache_dir = cache.path()};
  std::vector<std::string> probes;
  for (const NvidiaGpu& gpu : kOlderGpus) {
    const PretendedNvidia device(gpu);
    pass_probes(probes);
    const opencl::Target target = probed_target(options);
    EXPECT_EQ(target.device.dots.form, opencl::ByteDots::Ptx) << gpu.name;
    EXPECT_EQ(target.has_persistent_kernels(), gpu.has_persistent_kernels) << gpu.name;
    EXPECT_EQ(target.device.ptx.has_tensor_cores, gpu.has_tensor_cores) << gpu.name;
  }
  const PretendedNvidia device({"Tesla P100-PCIE-16GB", 6, 0, false, false});
  probes.clear();
  pass_probes(probes);
  EXPECT_EQ(probed_target(options).device.dots.form, opencl::ByteDots::None);
  EXPECT_TRUE(probes.empty());
}

TEST(OlderNvidia, GetsNothingThatFailsItsProbe) {
  const PretendedNvidia device(kOlderGpus.back());
  driver.edit_source = [](std::string& source) {
    if (source.find(" probe(") != std::string::npos)
      source = "__kernel void probe(__global uint* words) {}";
  };
  opencl::Capabilities found;
  log_of([&] { found = probed_target({.precision = Precision::Fp16, .cache_dir = ""}).device; });
  EXPECT_FALSE(found.ptx.is_available || found.ptx.has_tensor_cores || found.groups.can_wait);
  EXPECT_EQ(found.dots.form, opencl::ByteDots::None);
}

TEST(OlderNvidia, ItsKernelsAreRightOnANewerOne) {
  const SessionOptions options{.precision = Precision::Fp16, .cache_dir = ""};
  if (!probed_target(options).device.ptx.has_tensor_cores) GTEST_SKIP() << "needs tensor cores";
  for (const NvidiaGpu& gpu : kOlderGpus) {
    const PretendedNvidia device(gpu);
    const std::string warnings = log_of(
        [&] {
          for (const FamilyCheck& check : self_test(options).checks)
            EXPECT_TRUE(check.passed) << gpu.name << ", " << check.family << ": " << check.problem;
          for (const TestGraph& test : {small_classifier(2, 21), small_transformer(50, 16, false)})
            EXPECT_LT(relative_error(test.run(options), test.run(on_reference())), 3e-3)
                << gpu.name;
        },
        LogLevel::Warning);
    EXPECT_EQ(warnings, "") << gpu.name;
  }
}

TEST(Bandwidth, IsMeasuredOnceOnAGpuThatTheRatesWereNotFittedTo) {
  const ScratchFolder cache;
  const SessionOptions options{.cache_dir = cache.path(), .schedule = Schedule::Gpu};
  const auto bandwidth_of = [&](const std::string& name, int launches) {
    const PretendedNvidia device({name, 8, 9, true, true});
    driver.failing_function = "clEnqueueNDRangeKernel";
    driver.calls_left = 1000;
    opencl::Context context(options);
    const double rate = opencl::find_target(context, options).quirks.tuning.rates.bytes_per_second;
    driver.failing_function = {};
    EXPECT_EQ(std::min(1000 - driver.calls_left, 1), launches) << name;
    return rate;
  };
  // 4.2 TB/s on 132 units.
  const double fitted = bandwidth_of("NVIDIA H200", 0);
  EXPECT_NEAR(fitted, 4.2e12 / 132, 1e9);
  const double measured = bandwidth_of("NVIDIA GeForce RTX 4060", 1);
  EXPECT_NE(measured, fitted);
  EXPECT_EQ(bandwidth_of("NVIDIA GeForce RTX 4060", 0), measured);
}

}  // namespace
}  // namespace ocellus::testing
