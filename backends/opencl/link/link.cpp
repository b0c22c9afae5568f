#include "backends/opencl/link/link.h"

#include <fmt/core.h>

#include <map>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/link/entry_points.h"
#include "backends/opencl/link/image_pool.h"
#include "backends/opencl/link/persistent.h"

namespace ocellus::opencl {
namespace {

/// `first` follow the prelude, ahead of the files that the kernels need.
void add_helpers(Linkage& linkage, const std::vector<std::string_view>& first) {
  CompiledPlan& result = linkage.result;
  Needs all{.helpers = {"helpers/prelude.cl"}};
  for (const std::string_view file : first) all.add_helper(file);
  if (linkage.target.quirks.compiler.ends_long_loops) all.add_helper("driver/loop_watch.cl");
  for (const Kernel& kernel : linkage.kernels) {
    for (const std::string_view file : kernel.needs.helpers) all.add_helper(file);
    result.patches_ptx = result.patches_ptx || kernel.needs.patches_ptx;
  }
  result.source += macros_of(linkage.target);
  for (const std::string_view file : all.helpers) result.source += embedded_file(file);
}

/// Whether the driver fails on a kernel that is inlined into its entry point.
bool must_be_called(const Needs& needs, const Target& target) {
  if (target.has_cpu_style()) return needs.has_host_assembly;
  // A barrier must stay in the entry point, or such a driver gets that wrong instead.
  return target.quirks.compiler.confuses_items && !needs.own_group;
}

void add_functions(Linkage& linkage, const PersistentKernel& persistent) {
  std::map<std::string_view, int> numbers;
  for (size_t i = 0; i < linkage.kernels.size(); ++i) {
    const Kernel& kernel = linkage.kernels[i];
    const auto [entry, is_new] = numbers.try_emplace(kernel.source, numbers.size());
    linkage.functions.push_back(entry->second);
    if (!is_new) continue;
    const bool is_called = must_be_called(kernel.needs, linkage.target) || persistent.calls(i);
    linkage.result.source += fmt::format(
        "\n// {}\n#define NAME(part) k{}_##part\n#define IS_CALLED {:d}\n#define LINKAGE {}\n"
        "{}#undef LINKAGE\n#undef IS_CALLED\n#undef NAME\n",
        kernel.description, entry->second, is_called, is_called ? "CALLED" : "INLINE",
        kernel.source);
  }
}

}  // namespace

CompiledPlan link(const Plan& plan, const std::vector<Kernel>& kernels, const Target& target,
                  const GraphDigest& digest) {
  const std::optional<Plan> apart = separate_images(plan, kernels, target);
  Linkage linkage(apart ? *apart : plan, kernels, target, digest);
  PersistentKernel persistent(linkage);
  EntryPoints entry_points(linkage);
  add_helpers(linkage, persistent.helpers());
  add_functions(linkage, persistent);
  for (const PlannedLaunch& planned : linkage.plan.launches)
    persistent.takes(planned) ? persistent.add(planned) : entry_points.add(planned);
  persistent.finish();
  const Program& program = linkage.plan.program;
  if (program.sizes) linkage.formulas.add_guards(*program.sizes);
  return std::move(linkage.result);
}

}  // namespace ocellus::opencl
