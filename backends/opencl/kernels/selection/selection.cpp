// A Selection, in one work-group: selection.cl.
#include "backends/opencl/emit/emitter.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

bool takes_selection(const Work& work) {
  return std::holds_alternative<Selection>(work.primitive.kind);
}

std::vector<Offer> offer_selection(const Work& work, size_t count) {
  const int64_t pairs = ceil_div(std::get<Selection>(work.primitive.kind).candidates, 2);
  return offers_by_rule(work.target, count, kUnestimated, [&](const Target& target) -> Parameters {
    const int64_t most = target.has_cpu_style() ? 1 : target.device.max_group_size;
    return {{"team", std::min({width_for(pairs), most, Selection::kMaxTeam})}};
  });
}

Kernel emit_selection(const Work& work, const Parameters& parameters) {
  const auto& selection = std::get<Selection>(work.primitive.kind);
  const int64_t team = parameters.at("team");
  Draft draft(work.program, work.primitive.output);
  draft.needs.group_size = team;
  draft.needs.own_group = team > 1;
  Source& source = draft.source;
  Emitter emitter(draft);
  emitter.bind(0, "i");
  const auto value = [&](const Expr& expr) { return emitter.value(draft.tensors.address(expr)); };
  emitter.open("INLINE float NAME(score)(TENSOR_PARAMETERS, index_t i)");
  source.line("return {};", value(selection.score));
  emitter.close();
  emitter.open("INLINE float4 NAME(box)(TENSOR_PARAMETERS, index_t i)");
  std::array<std::string, 4> ends;
  for (size_t i = 0; i < ends.size(); ++i) ends[i] = value(selection.box[i]);
  source.line("return (float4)({}, {}, {}, {});", ends[0], ends[1], ends[2], ends[3]);
  emitter.close();

  const auto real = [](float x) { return spell_literal(*number(DataType::F32, x)); };
  source.define("CANDIDATES", selection.candidates);
  source.define("CAPACITY", selection.capacity);
  source.define("SCORE_THRESHOLD", real(selection.score_threshold));
  source.define("OVERLAP_THRESHOLD", real(selection.overlap_threshold));
  source.define("OVER_SMALLER_AREA", selection.over_smaller_area ? 1 : 0);
  return draft.finish({"kernels/selection/selection.cl"}, 1,
                      fmt::format("selection by {} items", team));
}

}  // namespace

extern const Family selection_family = {"selection", takes_selection, offer_selection,
                                        emit_selection};

}  // namespace ocellus::opencl
