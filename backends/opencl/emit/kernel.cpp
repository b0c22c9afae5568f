#include "backends/opencl/emit/kernel.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/driver_life.h"
#include "backends/opencl/emit/custom_kernel.h"
#include "backends/opencl/schedule/choose.h"

namespace ocellus::opencl {

void Needs::add_helper(std::string_view file) {
  if (std::ranges::count(helpers, file) == 0) helpers.push_back(file);
}

void Needs::add_memory(const Needs& other) {
  local_bytes = std::max(local_bytes, other.local_bytes);
  patches_ptx = patches_ptx || other.patches_ptx;
}

std::string declare_scratch(const Needs& needs) {
  if (needs.local_bytes == 0) return "";
  return needs.patches_ptx
             ? fmt::format("LARGE_SCRATCH({})", needs.local_bytes)
             : fmt::format("__local float8 scratch[{}];", ceil_div(needs.local_bytes, 32));
}

Kernel emit_kernel(const Work& work, const KernelSchedule& schedule) {
  safe_point();
  if (work.primitive.custom_call() != nullptr) return emit_custom_call(work);
  Kernel kernel = family_of(schedule).emit(work, schedule.parameters);
  kernel.bounds = launch_bounds(work);
  return kernel;
}

std::vector<Kernel> emit_kernels(const Program& program, const Target& target,
                                 const std::vector<KernelSchedule>& schedules) {
  std::vector<Kernel> kernels;
  for (size_t i = 0; i < schedules.size(); ++i)
    kernels.push_back(emit_kernel({program, program.primitives[i], target}, schedules[i]));
  return kernels;
}

}  // namespace ocellus::opencl
