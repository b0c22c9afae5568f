// A Selection, with a work-group for each list: selection.cl or selection_oriented.cl, or for one
// item selection_heap.cl.
#include "backends/opencl/emit/emitter.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

/// The entries of short_list.cl, and the local memory that they take.
constexpr int64_t kShortList = 768;
constexpr int64_t kShortListBytes = 32 * kShortList + 16;

bool takes_selection(const Work& work) {
  return std::holds_alternative<Selection>(work.primitive.kind);
}

std::vector<Candidate> selection_candidates(const Work& work, size_t count) {
  const int64_t pairs = ceil_div(typical(std::get<Selection>(work.primitive.kind).candidates), 2);
  return candidates_by_rule(work.target, count, [&](const Target& target) -> Parameters {
    const int64_t most = target.has_cpu_style() ? 1 : target.device.groups.max_size;
    // PoCL 6 compiles a work-group of two in another way, which aborts at this kernel's barriers.
    return {{"team", std::min({width_for(pairs == 2 ? 4 : pairs), most, Selection::kMaxTeam})}};
  });
}

Kernel emit_selection(const Work& work, const Parameters& parameters) {
  const auto& selection = std::get<Selection>(work.primitive.kind);
  const int64_t team = parameters.at("team");
  Draft draft(work);
  draft.needs.group_size = team;
  draft.needs.own_group = team > 1;
  const bool is_oriented = static_cast<bool>(selection.covariance);
  const bool has_short_list =
      team > 1 && !is_oriented && work.target.device.memory.local_bytes >= kShortListBytes + 64;
  if (has_short_list) draft.needs.local_bytes = kShortListBytes;
  Source& source = draft.source;
  Emitter emitter(draft);
  emitter.bind(kList, "list");
  emitter.bind(kCandidate, "i");
  const auto value = [&](const Expr& expr) { return emitter.value(draft.tensors.address(expr)); };
  const auto write = [&](std::string_view head, const Expr& result) {
    emitter.open(head);
    source.line("return {};", value(result));
    emitter.close();
  };
  write("INLINE int NAME(limit)(TENSOR_PARAMETERS, index_t list)", selection.limit);
  write("INLINE float NAME(threshold)(TENSOR_PARAMETERS, index_t list)",
        selection.overlap_threshold);
  write("INLINE float NAME(score)(TENSOR_PARAMETERS, index_t list, index_t i)", selection.score);
  write("INLINE int NAME(kind)(TENSOR_PARAMETERS, index_t list, index_t i)", selection.kind);
  emitter.open(fmt::format("INLINE float{} NAME(box)(TENSOR_PARAMETERS, index_t list, index_t i)",
                           is_oriented ? 8 : 4));
  std::array<std::string, 4> ends;
  for (size_t i = 0; i < ends.size(); ++i) ends[i] = value(selection.box[i]);
  if (is_oriented) {
    const std::string covariance = value(selection.covariance);
    source.line("return (float8)({}, {}, {}, {}, {}, 0.0f, 0.0f, 0.0f);", ends[0], ends[1], ends[2],
                ends[3], covariance);
  } else {
    source.line("return (float4)({}, {}, {}, {});", ends[0], ends[1], ends[2], ends[3]);
  }
  emitter.close();

  draft.define({{"CANDIDATES", selection.candidates},
                {"CAPACITY", selection.capacity},
                {"SCRATCH_AT", selection.scratch_at()},
                {"ROW", selection.size()},
                {"BLOCK", 64},
                {"SHORT_LIST", has_short_list ? kShortList : 0},
                {"OVER_SMALLER_AREA", selection.over_smaller_area},
                {"ORIENTED", is_oriented},
                {"FINDS_OWNERS", selection.finds_owners}});
  const bool takes_heap = team == 1 && !selection.finds_owners;
  return draft.finish(
      {"kernels/selection/overlap.cl", "kernels/selection/short_list.cl",
       takes_heap    ? "kernels/selection/selection_heap.cl"
       : is_oriented ? "kernels/selection/selection_oriented.cl"
                     : "kernels/selection/selection.cl"},
      selection.lists,
      takes_heap ? "selection from a heap" : fmt::format("selection by {} items", team));
}

}  // namespace

extern const Family selection_family = {"selection", takes_selection, selection_candidates,
                                        emit_selection};

}  // namespace ocellus::opencl
