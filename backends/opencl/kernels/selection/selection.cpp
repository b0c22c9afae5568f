#include "backends/opencl/emit/emitter.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kTemplate =
#include "kernels/selection.cl.inc"
    ;

}  // namespace

Kernel generate_selection(const Program& program, const Primitive& primitive,
                          const Target& target) {
  const auto& selection = std::get<Selection>(primitive.kind);
  KernelTensors tensors(program, primitive.output);
  Source source;
  Emitter emitter(source, tensors);
  emitter.bind(0, "i");
  const auto value = [&](const Expr& expr) { return emitter.value(tensors.address(expr)); };
  emitter.open("INLINE float NAME(score)(TENSOR_PARAMETERS, index_t i)");
  source.line("return {};", value(selection.score));
  emitter.close();
  emitter.open("INLINE float4 NAME(box)(TENSOR_PARAMETERS, index_t i)");
  std::array<std::string, 4> ends;
  for (size_t i = 0; i < ends.size(); ++i) ends[i] = value(selection.box[i]);
  source.line("return (float4)({}, {}, {}, {});", ends[0], ends[1], ends[2], ends[3]);
  emitter.close();

  const int64_t team = target.cpu_schedule ? 1
                                           : std::min({width_for(ceil_div(selection.candidates, 2)),
                                                       target.max_group_size, Selection::kMaxTeam});
  const auto real = [](float x) { return spell_literal(*number(DataType::F32, x)); };
  tensors.define_macros(source);
  source.define("GROUP_SIZE", team);
  source.define("CANDIDATES", selection.candidates);
  source.define("CAPACITY", selection.capacity);
  source.define("SCORE_THRESHOLD", real(selection.score_threshold));
  source.define("OVERLAP_THRESHOLD", real(selection.overlap_threshold));
  source.define("OVER_SMALLER_AREA", selection.over_smaller_area ? 1 : 0);
  return {source.finish(kTemplate),
          tensors.arguments(),
          1,
          team,
          fmt::format("selection by {} items", team),
          team > 1};
}

}  // namespace ocellus::opencl
