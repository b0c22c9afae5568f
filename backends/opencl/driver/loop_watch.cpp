#include "backends/opencl/driver/loop_watch.h"

#include <array>

#include "graph/base/fail.h"

namespace ocellus::opencl {
namespace {

/// The flag, and the count of the trial loop.
constexpr std::array<cl_uint, 2> kClearWatch = {0, 2};

}  // namespace

LoopWatch::LoopWatch(Context& context)
    : device_name_(context.device().info.name), words_(context.allocate(sizeof kClearWatch)) {
  clear(context.queue());
}

void LoopWatch::attach(cl::Kernel& kernel) const {
  check(kernel.setArg(kernel.getInfo<CL_KERNEL_NUM_ARGS>() - 1, words_), "set an argument");
}

void LoopWatch::clear(const cl::CommandQueue& queue) const {
  check(queue.enqueueWriteBuffer(words_, CL_TRUE, 0, sizeof kClearWatch, kClearWatch.data()),
        "start a run");
}

void LoopWatch::check_run(const cl::CommandQueue& queue) const {
  cl_uint flag = 0;
  check(queue.enqueueReadBuffer(words_, CL_TRUE, 0, sizeof flag, &flag), "finish a run");
  if (flag == 0) return;
  fail(ErrorCode::Device,
       "the driver of {} ends a kernel's loops after 65,535 iterations, and this run needs more. "
       "Use a newer Mesa, or PoCL (pocl-opencl-icd) for the CPU",
       device_name_);
}

}  // namespace ocellus::opencl
