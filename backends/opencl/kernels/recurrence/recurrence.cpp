// The kernel of a Recurrence: a work-group for each instance, whose items share each phase's
// elements and meet at a barrier after it.
#include "backends/opencl/emit/emitter.h"

namespace ocellus::opencl {

Kernel generate_recurrence(const Program& program, const Primitive& primitive,
                           const Target& target) {
  KernelTensors tensors(program, primitive.output);
  Recurrence recurrence = std::get<Recurrence>(primitive.kind);
  recurrence.transform_expressions([&](const Expr& root) { return tensors.address(root); });
  int64_t widest = 1;
  for (const Phase& phase : recurrence.step) widest = std::max(widest, phase.extent);
  const int64_t group_size =
      target.cpu_schedule ? 1 : std::min({width_for(widest), target.max_group_size, int64_t{256}});

  Source source;
  tensors.define_macros(source);
  source.open("BODY");
  source.line("const index_t instance = work_group;");
  Emitter emitter(source, tensors, target.cpu_schedule ? target.vector_width : 1);
  emitter.bind(kInstance, "instance");
  const auto write_phases = [&](const std::vector<Phase>& phases) {
    for (const Phase& phase : phases) {
      // In a block of its own, so that no later phase reuses a load of the state.
      emitter.open("");
      emitter.open_loop(kElement, group_size == 1 ? "0" : "member",
                        emitter.value(phase.count ? phase.count : index(phase.extent)),
                        std::to_string(group_size));
      emitter.store(tensors.output_offset(phase.store), phase.value);
      emitter.close();
      emitter.close();
      if (group_size > 1) source.line("barrier(CLK_GLOBAL_MEM_FENCE);");
    }
  };
  write_phases(recurrence.start);
  emitter.open_loop(kStep, "0", emitter.value(recurrence.steps));
  write_phases(recurrence.step);
  emitter.close();
  source.close();
  return {source.finish(),
          tensors.arguments(),
          recurrence.instances,
          group_size,
          fmt::format("{} sequences, {} items in each", recurrence.instances, group_size),
          group_size > 1};
}

}  // namespace ocellus::opencl
