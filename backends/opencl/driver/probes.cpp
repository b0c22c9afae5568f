#include "backends/opencl/driver/probes.h"

#include <algorithm>
#include <array>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/driver/host_limits.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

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

bool probe_tensor_cores(Context& context, const Quirks& quirks) {
  cl_uint generation = 0;
  if (quirks.generation_query == 0 ||
      context.device().handle.getInfo(quirks.generation_query, &generation) != CL_SUCCESS ||
      generation < quirks.first_with_tensor_cores)
    return false;
  std::string source = "#define TENSOR_CORES\n";
  for (const char* file : {"emit/prelude.cl", "emit/halves.cl", "kernels/tensor_cores/fragments.cl",
                           "kernels/tensor_cores/probe.cl"})
    source += embedded_file(file);
  const Hash key = context.key_of("result of " + source);
  if (!context.cache().find(EntryKind::Probe, key).empty()) return true;
  try {
    if (run_probe(context, source)) {
      context.cache().store(EntryKind::Probe, key, bytes_of("right"));
      return true;
    }
    log_warning("tensor cores are not used, since they gave a wrong product");
  } catch (const Error& error) {
    log_warning(fmt::format("tensor cores are not used: {}", error.what()));
  }
  return false;
}

}  // namespace

Target find_target(Context& context, const SessionOptions& options) {
  Quirks quirks = quirks_of(context.device().info);
  // The rest is for the frames of the kernel and of the driver.
  quirks.stack_bytes = std::min(quirks.stack_bytes, thread_stack_bytes() / 2);
  Capabilities device = query_capabilities(context.device());
  device.has_tensor_cores = options.precision == Precision::Fp16 &&
                            options.schedule == Schedule::Automatic &&
                            probe_tensor_cores(context, quirks);
  return make_target(device, quirks, options.schedule, options.precision);
}

}  // namespace ocellus::opencl
