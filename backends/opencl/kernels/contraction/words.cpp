#include "backends/opencl/kernels/contraction/words.h"

#include "backends/opencl/emit/syntax.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

void write_weight_words(ContractionWriter& writer, VectorAxis channels, int64_t block_vectors,
                        WeightOrder order) {
  const Contraction& contraction = writer.contraction();
  const int64_t terms = contraction.depths_in_word();
  const int64_t block = block_vectors * channels.width;
  const int64_t words = ceil_div(contraction.depth, terms).fixed();
  const bool taps_first = order == WeightOrder::TapsThenDepth;
  const Shape shape = {contraction.groups.fixed(),
                       ceil_div(contraction.channels, block).fixed(),
                       taps_first ? contraction.taps() : words,
                       taps_first ? words : contraction.taps(),
                       block,
                       terms};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * block + at[4];
  const Expr& tap = at[taps_first ? 2 : 3];
  const Expr depth = at[taps_first ? 3 : 2] * terms + at[5];
  writer.add_packed_weights(shape,
                            {{kGroup, at[0]},
                             {kChannel, min(channel, contraction.channels - 1)},
                             {kDepth, min(depth, contraction.depth - 1)},
                             {kTapRow, tap / contraction.columns.taps},
                             {kTapColumn, tap % contraction.columns.taps}},
                            (channel < contraction.channels) & (depth < contraction.depth));
  Source& source = writer.draft.source;
  source.open(
      "INLINE VECTOR NAME(load_weight)(TENSOR_PARAMETERS, index_t group, index_t block, "
      "index_t channel, index_t depth, index_t tap_row, index_t tap_column)");
  source.line("const index_t tap = tap_row * TAP_COLUMNS + tap_column;");
  source.line("const index_t term = ((group * {} + block) * {} + {}) * {} + {};", shape[1],
              shape[2], taps_first ? "tap" : "depth", shape[3], taps_first ? "depth" : "tap");
  source.line("return ((__global const VECTOR*)PACKED_WEIGHTS)[term * {} + channel];",
              block_vectors);
  source.close();
}

}  // namespace

Primitive with_depth_in_words(Primitive primitive) {
  auto& contraction = std::get<Contraction>(primitive.kind);
  contraction.depth = ceil_div(contraction.depth, contraction.depths_in_word());
  return primitive;
}

void write_input_words(ContractionWriter& writer, const Target& target, int64_t words,
                       int64_t width) {
  const Contraction& contraction = writer.contraction();
  const VectorAxis depths{kDepth, contraction.depth, words * contraction.depths_in_word()};
  Source& source = writer.draft.source;
  writer.draft.needs.add_helper(target.has_cpu_style() ? "kernels/contraction/host_dots.cl"
                                                       : "kernels/contraction/byte_dots.cl");
  writer.draft.needs.has_host_assembly = true;
  source.define("SCALAR", "int");
  const bool is_other_type =
      contraction.input->type == DataType::I8 && !target.device.dots.is_signed;
  source.define("MULTIPLY_ADD", fmt::format("add_{}dots_{}_{}", is_other_type ? "signed_" : "",
                                            contraction.depths_in_word(), width));
  // Lanes past the last depth may hold anything, as their weights are 0.
  writer.functions.write_loader("load_depths", {kBatch, kRow, kColumn, kGroup, kDepth}, depths,
                                writer.draft.tensors.address(contraction.input));
  source.define("INPUT_VECTOR", vector_of("int", words));
  source.define("AS_INPUT(x)",
                fmt::format("as_{}(convert_{}(({})(x)))", vector_of("int", words),
                            vector_of(storage_type(contraction.input->type), depths.width),
                            vector_of("int", depths.width)));
  writer.draft.define({{"INPUT_WIDTH", words}, {"INPUT_VECTORS", depths.vectors()}});
  source.open(
      "INLINE INPUT_VECTOR NAME(load_input)(TENSOR_PARAMETERS, index_t batch, index_t row, "
      "index_t column, index_t group, index_t depth)");
  source.line("return AS_INPUT(NAME(load_depths)(TENSORS, batch, row, column, group, depth));");
  source.close();
}

void write_word_functions(ContractionWriter& writer, const Target& target, int64_t input_words,
                          int64_t width, int64_t block_vectors, WeightOrder order) {
  const Contraction& contraction = writer.contraction();
  const VectorAxis channels{kChannel, contraction.channels, width};
  if (contraction.depths_in_word() == 1)
    return writer.write_functions({kDepth, contraction.depth, input_words}, channels, block_vectors,
                                  order);
  writer.draft.source.define("WIDTH", width);
  write_input_words(writer, target, input_words, width);
  write_weight_words(writer, channels, block_vectors, order);
  writer.write_store(channels);
}

}  // namespace ocellus::opencl
