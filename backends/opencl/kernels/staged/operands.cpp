#include "backends/opencl/kernels/staged/operands.h"

#include "graph/base/text.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

/// In elements, from one value of `variable` to the next; nothing unless that is always the same.
std::optional<Extent> stride_along(const Program& program, const Expr& loaded, int variable) {
  const auto strided =
      split_stride(offset_of(loaded->operands, program.tensors[loaded->id].strides), variable);
  return strided ? std::optional(strided->stride) : std::nullopt;
}

bool has_stride(const Program& program, const Expr& loaded, int variable, int64_t stride) {
  const std::optional<Extent> own = stride_along(program, loaded, variable);
  return own && own->is(stride);
}

}  // namespace

InputLayout input_layout_of(const Work& work, const Contraction& contraction) {
  const Program& program = work.program;
  const int64_t width = work.target.device.floats.vector_width;
  const std::vector<Expr> loads = find_all(contraction.input, Op::Load);
  if (contraction.input->type != DataType::F32 || contraction.padding || loads.size() != 1 ||
      has_expensive_input(contraction) || width < 4)
    return {};
  const Expr& loaded = loads[0];
  const int64_t depth = contraction.depth.fixed();
  InputLayout layout;
  if (typical(contraction.columns.input) >= width) {
    if (has_stride(program, loaded, kColumn, 1)) {
      layout.copy = Staging::Planes;
    } else if (depth < width && has_stride(program, loaded, kColumn, depth) &&
               has_stride(program, loaded, kDepth, 1)) {
      layout.copy = Staging::Rows;
    }
  }
  const std::optional<Extent> pitch = stride_along(program, loaded, kColumn);
  const bool can_stay = contraction.input == loaded && contraction.taps() == 1 &&
                        contraction.rows.output.is(1) && !contraction.rows.reads_padding() &&
                        !contraction.columns.reads_padding() &&
                        program.tensors[loaded->id].type == DataType::F32 && pitch &&
                        (has_stride(program, loaded, kDepth, 1) ||
                         (layout.copy == Staging::Planes && stride_along(program, loaded, kDepth)));
  if (!can_stay) return layout;
  // A first-level cache has eight lines for the addresses that agree modulo 4 KiB. Where the number
  // of pixels is open, each also needs a register for its address.
  const bool is_limited = !contraction.columns.output.is_fixed() || pitch->present() % 512 == 0;
  layout.pixels_in_place = is_limited ? 8 : INT64_MAX;
  return layout;
}

bool has_transposed_weights(const Program& program, const Contraction& contraction) {
  const std::vector<Expr> loads = find_all(contraction.weight, Op::Load);
  return contraction.weight->type == DataType::F32 && contraction.taps() == 1 &&
         !has_constant_weights(program, contraction) && loads.size() == 1 &&
         has_stride(program, loads[0], kDepth, 1) && !has_stride(program, loads[0], kChannel, 1);
}

void write_staged_input(ContractionWriter& writer, Staging staging, int64_t width) {
  const Contraction& contraction = writer.contraction();
  if (staging != Staging::Rows && staging != Staging::Planes)
    return writer.write_input_loader({kDepth, contraction.depth, width});
  const int64_t depths = staging == Staging::Rows ? contraction.depth.fixed() : 1;
  const VectorAxis run{kColumn, contraction.columns.input * depths, width};
  Expr input = contraction.input;
  if (staging == Staging::Rows) {
    const Expr position = variable(kColumn, run.extent);
    input = substitute(input, {{kColumn, position / depths}, {kDepth, position % depths}});
  }
  writer.draft.needs.add_helper("helpers/lanes.cl");
  writer.write_input_loader(run, input);
}

void write_weight_runs(ContractionWriter& writer, int64_t lane_depths, int64_t width,
                       int64_t block_vectors) {
  const Contraction& contraction = writer.contraction();
  const int64_t block = block_vectors * width;
  const Shape shape = {contraction.groups.fixed(),
                       ceil_div(contraction.channels, block).fixed(),
                       contraction.rows.taps,
                       contraction.columns.taps,
                       contraction.depth.fixed() / lane_depths,
                       block,
                       lane_depths};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * block + at[5];
  const int packed = writer.add_packed_weights(shape,
                                               {{kGroup, at[0]},
                                                {kChannel, min(channel, contraction.channels - 1)},
                                                {kTapRow, at[2]},
                                                {kTapColumn, at[3]},
                                                {kDepth, at[4] * lane_depths + at[6]}},
                                               channel < contraction.channels);
  const Shape read = {shape[0], shape[1], shape[2], shape[3], shape[4], block * lane_depths};
  const Indices place = {variable(kGroup, read[0]),  variable(kBlock, read[1]),
                         variable(kTapRow, read[2]), variable(kTapColumn, read[3]),
                         variable(kDepth, read[4]),  variable(kChannel, read[5])};
  writer.functions.write_loader("load_weight",
                                {kGroup, kBlock, kChannel, kDepth, kTapRow, kTapColumn},
                                {kChannel, read[5], width * lane_depths},
                                load(packed, DataType::F32, {flatten(place, read)}));
}

void write_lane_functions(ContractionWriter& writer, int64_t lane_depths, int64_t width) {
  Source& source = writer.draft.source;
  const auto type = [&](int64_t lanes) { return writer.functions.vector_type(lanes); };
  source.define("LANE_DEPTHS", lane_depths);
  source.define("SUMS", type(width * lane_depths));
  source.define("TERM", type(lane_depths));
  source.define("LOAD_TERM(at)",
                lane_depths == 1 ? "*(at)" : fmt::format("vload{}(0, at)", lane_depths));
  const std::vector<std::string_view> repeats(lane_depths == 1 ? 1 : width, "term");
  source.define("REPEATED(term)", fmt::format("(SUMS)({})", join(repeats)));
  source.open(fmt::format("INLINE VECTOR NAME(fold)(SUMS sums{})", lane_depths));
  for (int64_t left = lane_depths / 2; left > 0; left /= 2)
    source.line("const {0} sums{1} = sums{2}.even + sums{2}.odd;", type(width * left), left,
                2 * left);
  source.line("return sums1;");
  source.close();
}

void write_weight_depths(ContractionWriter& writer, int64_t width) {
  const Contraction& contraction = writer.contraction();
  writer.draft.needs.add_helper("helpers/lanes.cl");
  writer.functions.write_loader("load_weight_depths", {kGroup, kChannel, kDepth},
                                {kDepth, contraction.depth, width},
                                writer.draft.tensors.address(contraction.weight));
}

}  // namespace ocellus::opencl
