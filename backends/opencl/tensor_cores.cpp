#include "backends/opencl/tensor_cores.h"

#include <algorithm>
#include <array>

#include "graph/fail.h"
#include "graph/log.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kSource = "#define TENSOR_CORES\n"
#include "kernels/halves.cl.inc"
#include "kernels/prelude.cl.inc"
#include "kernels/probe.cl.inc"
    ;
constexpr cl_int kAnswersOfItem = 5;

bool run_probe(Context& context) {
  std::array<cl_int, 32> answers{};
  const cl::Buffer buffer = context.allocate(sizeof answers);
  auto kernel = create<cl::Kernel>("create a kernel",
                                   context.compile_program(std::string(kSource)).handle, "probe");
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
  if (context.device().handle.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_nv_") == std::string::npos)
    return false;
  const Hash key = context.key_of(fmt::format("result of {}", kSource));
  if (!context.cache().find(key).empty()) return true;
  try {
    if (run_probe(context)) {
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
