#include "backends/opencl/emit/kernel.h"

#include <algorithm>

#include "backends/opencl/schedule/choose.h"

namespace ocellus::opencl {

void Needs::add_helper(std::string_view file) {
  if (std::ranges::count(helpers, file) == 0) helpers.push_back(file);
}

Kernel emit_kernel(const Work& work, const KernelSchedule& schedule) {
  return family_of(schedule).emit(work, schedule.parameters);
}

std::vector<Kernel> emit_kernels(const Program& program, const Target& target,
                                 const std::vector<KernelSchedule>& schedules) {
  std::vector<Kernel> kernels;
  for (size_t i = 0; i < schedules.size(); ++i)
    kernels.push_back(emit_kernel({program, program.primitives[i], target}, schedules[i]));
  return kernels;
}

}  // namespace ocellus::opencl
