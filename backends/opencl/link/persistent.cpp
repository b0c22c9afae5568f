#include "backends/opencl/link/persistent.h"

#include <algorithm>

#include "backends/opencl/link/stage_format.h"

namespace ocellus::opencl {
namespace {

/// On a GPU, a kernel must have been scheduled for a stage's bounds, and have kept to them.
bool can_be_stage(const Kernel& kernel, const Target& target) {
  if (target.has_cpu_style()) return target.has_persistent_kernels();
  const Needs& needs = kernel.needs;
  const LaunchBounds& bounds = kernel.bounds;
  const int64_t room = needs.patches_ptx ? target.device.ptx.warpgroup_local_bytes
                                         : target.device.memory.local_bytes;
  return bounds.fixes_group() && !needs.has_own_entry() &&
         (needs.local_bytes == 0 || needs.local_bytes + bounds.reserved_local_bytes <= room) &&
         (needs.own_group ? needs.group_size == bounds.group_size
                          : needs.group_size <= bounds.group_size);
}

}  // namespace

PersistentKernel::PersistentKernel(Linkage& linkage)
    : linkage_(linkage), is_stage_(linkage.kernels.size()) {
  const std::vector<PlannedLaunch>& launches = linkage.plan.launches;
  const auto fits = [&](size_t position) {
    return position < launches.size() &&
           std::all_of(
               linkage.kernels.begin() + launches[position].first,
               linkage.kernels.begin() + launches[position].end,
               [&](const Kernel& kernel) { return can_be_stage(kernel, linkage.target); });
  };
  for (size_t i = 0; i < launches.size(); ++i) {
    // A launch that has no such neighbour would gain nothing.
    const bool gains = fits(i) && (fits(i + 1) || (i > 0 && fits(i - 1)));
    for (size_t k = launches[i].first; k < launches[i].end; ++k) is_stage_[k] = gains;
    has_stages_ = has_stages_ || gains;
  }
  linkage.result.has_work_queue = has_stages_ && !linkage.target.has_cpu_style();
}

std::vector<std::string_view> PersistentKernel::helpers() const {
  if (!has_stages_) return {};
  if (linkage_.result.has_work_queue) return {"helpers/waiting.cl", "link/gpu_stage.cl"};
  return {"link/cpu_stage.cl"};
}

bool PersistentKernel::calls(size_t kernel) const {
  // It compiles much sooner in parts. But a warpgroup's products do not overlap in a call.
  return is_stage_[kernel] && linkage_.target.device.ptx.is_available &&
         !linkage_.kernels[kernel].needs.patches_ptx;
}

void PersistentKernel::add(const PlannedLaunch& planned) {
  const bool has_queue = linkage_.result.has_work_queue;
  const int64_t group_size = has_queue ? kFullGroupSize : 1;
  FormulaWriter& formulas = linkage_.formulas;
  for (size_t i = planned.first; i < planned.end; ++i) {
    const Kernel& kernel = linkage_.kernels[i];
    const int function = linkage_.functions[i];
    const Extent items = kernel.groups * kernel.needs.group_size;
    const bool awaits = kernel.needs.awaits_inputs && kernel.needs.group_size == group_size;
    const int order = (i == planned.first ? 0 : kJoinsPrevious) | (awaits ? kAwaitsItself : 0);
    Launch launch{.name = "persistent",
                  .groups = formulas.add(has_queue ? ceil_div(items, group_size) : kernel.groups),
                  .group_size = group_size,
                  .local_bytes = kernel.needs.local_bytes,
                  .stage = Stage{function, order},
                  .description = {{i}, kernel.description}};
    StageCase own{function, kernel.needs, {}, kernel.sizes.size()};
    for (const Argument& argument : kernel.arguments) {
      launch.arguments.push_back(linkage_.bind(argument));
      own.tensors.push_back(linkage_.type_of(argument));
    }
    for (const Expr& size : kernel.sizes) launch.sizes.push_back(formulas.add(size));
    if (has_queue) launch.sizes.push_back(formulas.add(items));
    linkage_.result.launches.push_back(std::move(launch));
    if (std::ranges::count(cases_, function, &StageCase::function) == 0)
      cases_.push_back(std::move(own));
  }
}

void PersistentKernel::finish() {
  if (!has_stages_) return;
  const Program& program = linkage_.plan.program;
  CompiledPlan& result = linkage_.result;
  // The inputs and outputs, the pool and the weights, unless one kernel could need more.
  size_t buffers = std::min<size_t>(program.inputs.size() + program.outputs.size() + 2, 32);
  for (const StageCase& each : cases_) buffers = std::max(buffers, each.tensors.size());
  if (result.has_work_queue) buffers += 2;  // The status, and the small constants.
  result.source += persistent_source(cases_, buffers, linkage_.target);
  result.persistent_buffers = static_cast<int64_t>(buffers);
}

}  // namespace ocellus::opencl
