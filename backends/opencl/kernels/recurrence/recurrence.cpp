// The kernel of a Recurrence: a work-group for each instance, whose items share each phase's
// elements and meet at a barrier after it.
#include "backends/opencl/emit/emitter.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

bool takes_recurrence(const Work& work) {
  return std::holds_alternative<Recurrence>(work.primitive.kind);
}

std::vector<Candidate> recurrence_candidates(const Work& work, size_t count) {
  int64_t widest = 1;
  for (const Phase& phase : std::get<Recurrence>(work.primitive.kind).step)
    widest = std::max(widest, typical(phase.extent));
  return candidates_by_rule(work.target, count, [&](const Target& target) -> Parameters {
    if (target.has_cpu_style())
      return {{"group_size", 1}, {"reduction_width", target.device.floats.vector_width}};
    return {
        {"group_size", std::min({width_for(widest), target.device.groups.max_size, int64_t{256}})},
        {"reduction_width", 4}};
  });
}

Kernel emit_recurrence(const Work& work, const Parameters& parameters) {
  const int64_t group_size = parameters.at("group_size");
  Draft draft(work);
  draft.needs.group_size = group_size;
  draft.needs.own_group = group_size > 1;
  Recurrence recurrence = std::get<Recurrence>(work.primitive.kind);
  recurrence.transform_expressions([&](const Expr& root) { return draft.tensors.address(root); });

  Source& source = draft.source;
  source.open("BODY");
  source.line("const index_t instance = work_group;");
  Emitter emitter(draft, parameters.at("reduction_width"));
  emitter.bind(kInstance, "instance");
  const auto write_phases = [&](const std::vector<Phase>& phases) {
    for (const Phase& phase : phases) {
      // In a block of its own, so that no later phase reuses a load of the state.
      emitter.open("");
      emitter.open_loop(kElement, group_size == 1 ? "0" : "member",
                        emitter.value(phase.count ? phase.count : index(phase.extent)),
                        std::to_string(group_size));
      emitter.store(draft.tensors.output_offset(phase.store), phase.value);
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
  return draft.finish(
      {}, recurrence.instances,
      fmt::format("{} sequences, {} items in each", in_words(recurrence.instances), group_size));
}

}  // namespace

extern const Family recurrence_family = {"recurrence", takes_recurrence, recurrence_candidates,
                                         emit_recurrence};

}  // namespace ocellus::opencl
