#include "backends/opencl/driver/tensor_cores.h"

#include <algorithm>
#include <array>

#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kPrelude =
#include "kernels/prelude.cl.inc"
    ;
constexpr std::string_view kHalves =
#include "kernels/halves.cl.inc"
    ;
constexpr std::string_view kProbe =
#include "kernels/probe.cl.inc"
    ;
/// CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, which other vendors refuse. The instructions came with 8.
constexpr cl_device_info kGeneration = 0x4000;
constexpr cl_uint kFirstGeneration = 8;
constexpr cl_int kAnswersOfItem = 5;

bool run_probe(Context& context, const std::string& source) {
  std::array<cl_int, 32> answers{};
  const cl::Buffer buffer = context.allocate(sizeof answers);
  auto kernel =
      create<cl::Kernel>("create a kernel", context.compile_program(source).handle, "probe");
  const cl::CommandQueue& queue = context.queue();
  check(kernel.setArg(0, buffer), "set an argument");
  check(queue.enqueueNDRangeKernel(kernel, cl::NullRange, answers.size(), answers.size()),
        "launch a kernel");
  check(queue.enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof answers, answers.data()),
        "download a tensor");
  return std::ranges::count(answers, kAnswersOfItem) == std::ssize(answers);
}

}  // namespace

bool probe_tensor_cores(Context& context) {
  cl_uint generation = 0;
  if (!context.device().info.platform.starts_with("NVIDIA") ||
      context.device().handle.getInfo(kGeneration, &generation) != CL_SUCCESS ||
      generation < kFirstGeneration)
    return false;
  const std::string source = fmt::format("#define TENSOR_CORES\n{}{}{}", kPrelude, kHalves, kProbe);
  const Hash key = context.key_of("result of " + source);
  if (!context.cache().find(key).empty()) return true;
  try {
    if (run_probe(context, source)) {
      context.cache().store(key, bytes_of("right"));
      return true;
    }
    log_warning("tensor cores are not used, since they gave a wrong product");
  } catch (const Error& error) {
    log_info(fmt::format("tensor cores are not used: {}", error.what()));
  }
  return false;
}

}  // namespace ocellus::opencl
