#include "backends/opencl/compiler.h"

#include <bit>

#include "backends/opencl/emit/custom_kernel.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/primitives/call_site.h"

namespace ocellus::opencl {
namespace {

void check_doubles(const Compiler& compiler, const Primitive& primitive, const Kernel& kernel) {
  if (!kernel.needs.doubles || compiler.target.device.floats.has_f64) return;
  // A copy of an input to an output stands for no node.
  const std::vector<int>& nodes = primitive.nodes;
  fail(ErrorCode::Unsupported, "{} computes in f64, which this device does not have",
       nodes.empty() ? "the model" : "the kernel of " + compiler.graph.nodes[nodes[0]].describe());
}

/// The most items that a work-group of this launch can have.
size_t group_limit(const Device& device, const cl::Program& program, const Launch& launch) {
  const auto kernel = create<cl::Kernel>("create a kernel", program, launch.name.c_str());
  return std::max<size_t>(kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device.handle), 1);
}

/// If a user's kernel does not compile, the Error names its node.
std::vector<cl::Program> build_or_blame(const Compiler& compiler, const CompiledPlan& compiled,
                                        const Program& program) {
  try {
    return compiler.build(compiled);
  } catch (const Error&) {
    for (size_t i = 0; i < compiled.launches.size(); ++i) {
      const Launch& launch = compiled.launches[i];
      const CustomCall* call = program.primitives[launch.description.primitives[0]].custom_call();
      if (call == nullptr || compiled.host_calls.contains(i)) continue;
      const std::string& source = compiled.pieces[launch.piece].source;
      try {
        compiler.context.program_for({source});
      } catch (const Error& error) {
        fail(error.code(), "{}: {}", call->site->node, with_users_lines(error.what(), source));
      }
    }
    throw;
  }
}

}  // namespace

std::vector<cl::Program> Compiler::build(const CompiledPlan& plan) const {
  return context.programs_for(requests_for(plan), on_progress);
}

std::pair<CompiledPlan, std::vector<cl::Program>> Compiler::compile(
    const Plan& plan, const ScheduleOverride& preferred) const {
  const Program& program = plan.program;
  if (program.sizes) program.sizes->set_origin("a kernel");
  const auto approved = [&](const auto& choose) {
    std::vector<KernelSchedule> schedules = choose();
    while (approves && !approves(program, schedules)) schedules = choose();
    return schedules;
  };
  std::vector<Kernel> kernels = emit_kernels(
      program, target, approved([&] { return choose_schedules(program, target, preferred); }));
  for (size_t i = 0; i < kernels.size(); ++i)
    check_doubles(*this, program.primitives[i], kernels[i]);
  while (true) {
    CompiledPlan compiled = link(plan, kernels, target, digest);
    std::vector<cl::Program> built = build_or_blame(*this, compiled, program);
    bool fits = true;
    for (const Launch& launch : compiled.launches) {
      if (launch.group_size == 1) continue;
      Target smaller = target;
      const size_t limit = group_limit(context.device(), built[launch.piece], launch);
      smaller.device.groups.max_size = static_cast<int64_t>(std::bit_floor(limit));
      for (const size_t i : launch.description.primitives) {
        // A stage has the persistent kernel's group, whatever its own.
        const int64_t items = launch.stage ? launch.group_size : kernels[i].needs.group_size;
        // One that bounds its own registers fits, though a driver may give 256 for every kernel.
        if (std::cmp_less_equal(items, limit) ||
            (kernels[i].needs.most_registers > 0 && !launch.stage))
          continue;
        log_info(fmt::format("a kernel ({}) is scheduled again, for work-groups of up to {} items",
                             kernels[i].description, smaller.device.groups.max_size));
        const Work work{program, program.primitives[i], smaller};
        const auto choose = [&] {
          smaller.refused_families = target.refused_families;
          return rank_schedules(work, 1);
        };
        kernels[i] = emit_kernel(work, approved(choose)[0]);
        fits = false;
      }
    }
    if (fits) return {std::move(compiled), std::move(built)};
  }
}

}  // namespace ocellus::opencl
