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

std::vector<bool> choose_stages(const Linkage& linkage) {
  const std::vector<PlannedLaunch>& launches = linkage.plan.launches;
  const auto fits = [&](size_t position) {
    return position < launches.size() &&
           linkage.plan.program.primitives[launches[position].first].custom_call() == nullptr &&
           std::all_of(
               linkage.kernels.begin() + launches[position].first,
               linkage.kernels.begin() + launches[position].end,
               [&](const Kernel& kernel) { return can_be_stage(kernel, linkage.target); });
  };
  std::vector<bool> chosen;
  // A launch that has no such neighbour would gain nothing.
  for (size_t i = 0; i < launches.size(); ++i)
    chosen.push_back(fits(i) && (fits(i + 1) || (i > 0 && fits(i - 1))));
  return chosen;
}

Launch make_stage(Linkage& linkage, size_t kernel, int function, bool joins_previous) {
  const bool has_queue = !linkage.target.has_cpu_style();
  const int64_t group_size = has_queue ? kFullGroupSize : 1;
  FormulaWriter& formulas = linkage.formulas;
  const Kernel& own = linkage.kernels[kernel];
  const Extent items = own.groups * own.needs.group_size;
  const bool awaits = own.needs.awaits_inputs && own.needs.group_size == group_size;
  // On the GPU of kernels/contraction/gpu_model.h, fetching halves ahead gains nothing, even if
  // they exceed the cache.
  const Contraction* layer = linkage.plan.program.primitives[kernel].contraction();
  const bool fetches = has_queue && layer != nullptr && !layer->takes_halves;
  const int order = (joins_previous ? kJoinsPrevious : 0) | (awaits ? kAwaitsItself : 0) |
                    (fetches ? kFetchesWeights : 0);
  Launch launch{.name = "persistent",
                .groups = formulas.add(has_queue ? ceil_div(items, group_size) : own.groups),
                .group_size = group_size,
                .local_bytes = own.needs.local_bytes,
                .stage = Stage{function, order},
                .description = {{kernel}, own.description}};
  for (const Argument& argument : own.arguments) launch.arguments.push_back(linkage.bind(argument));
  for (const Expr& size : own.sizes) launch.sizes.push_back(formulas.add(size));
  if (has_queue) launch.sizes.push_back(formulas.add(items));
  return launch;
}

std::vector<std::string_view> stage_helpers(const Target& target) {
  if (target.has_cpu_style()) return {"link/cpu_stage.cl"};
  return {"helpers/waiting.cl", "link/gpu_stage.cl"};
}

size_t count_buffers(const std::vector<StageCase>& cases, size_t ports, const Target& target) {
  // The ports, the pool and the weights, unless one kernel could need more.
  size_t buffers = std::min<size_t>(ports + 2, 32);
  for (const StageCase& each : cases) buffers = std::max(buffers, each.tensors.size());
  return buffers + (target.has_cpu_style() ? 0 : 2);  // The status, and the small constants.
}

}  // namespace ocellus::opencl
