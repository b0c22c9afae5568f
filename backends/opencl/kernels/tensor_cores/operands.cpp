#include "backends/opencl/kernels/tensor_cores/operands.h"

#include <algorithm>

#include "graph/primitives/index_math.h"

namespace ocellus::opencl {

bool suits_tensor_cores(const Work& work) {
  return is_on_tensor_cores(work) && is_dense(work.primitive) &&
         has_fixed_channels(*work.primitive.contraction());
}

LayerLoad load_of(const Work& work) {
  const Layer layer = make_layer(in_vectors(work));
  const Contraction& contraction = layer.contraction();
  KernelTensors tensors(work.program, work.primitive.output);
  const Expr input = tensors.address(contraction.input);
  const std::vector<Expr> loads = find_all(input, Op::Load);
  const bool loads_vectors = std::ranges::all_of(loads, [&](const Expr& node) {
    return vector_offset(node.operand(0), {kDepth, contraction.depth, 8}).has_value();
  });
  const bool is_stored =
      !find_guarded_vectors(tensors, input,
                            {kDepth, contraction.depth, depths_in_vector(contraction)})
           .empty();
  LayerLoad load{layer.typical, is_stored                          ? 1.
                                : has_expensive_input(contraction) ? LayerLoad::kExpensiveInputCost
                                : loads_vectors                    ? LayerLoad::kConvertedInputCost
                                                                   : LayerLoad::kGatheredInputCost};
  const auto bytes_of = [&](TensorId id) {
    return static_cast<double>(size_of(work.program.tensors[id].type));
  };
  load.output_bytes = bytes_of(work.primitive.output);
  for (const Expr& node : nodes_of({work.primitive.value})) {
    if (node->op == Op::Load && (node->depends_on(kColumn) || node->depends_on(kRow)))
      load.output_bytes += bytes_of(node->id);
    if (!node->is_index && node->varies)
      load.epilogue_operations += node->op == Op::Erf ? LayerLoad::kErfOperations : 1;
  }
  return load;
}

bool write_input_and_store(ContractionWriter& writer, int64_t vector_blocks) {
  const Contraction& contraction = writer.contraction();
  const VectorAxis depths{kDepth, contraction.depth, depths_in_vector(contraction)};
  const bool is_stored = writer.functions.write_narrow_loader(
      "load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, depths, contraction.input);
  writer.write_store({kChannel, contraction.channels, 8 * vector_blocks}, Epilogue::Apart);
  Source& source = writer.draft.source;
  source.define("INPUT_VECTOR", "uint4");
  source.define("INPUT_VECTORS", depths.vectors().present());
  source.define("SUM", writer.functions.vector_type(1));
  source.define("SUM4", writer.functions.vector_type(4));
  source.define("FILLS_PADDING", contraction.padding ? 1 : 0);
  if (multiplies_bytes(contraction)) {
    source.define("AS_INPUT(x)", "((uint4)(((x) & 255) * 0x01010101u))");
    source.define("MULTIPLY_VECTORS",
                  fmt::format("multiply_{}_vectors", byte_type_of(contraction)));
  } else {
    source.define("MULTIPLY_VECTORS", "multiply_vectors");
  }
  return is_stored;
}

void write_narrow_weights(ContractionWriter& writer) {
  const Contraction& contraction = writer.contraction();
  writer.functions.write_narrow_loader("load_weight",
                                       {kGroup, kChannel, kDepth, kTapRow, kTapColumn},
                                       {kDepth, contraction.depth, 8}, contraction.weight);
}

void pack_in_k_tiles(ContractionWriter& writer, int64_t vectors, int64_t vector_blocks) {
  const Contraction& contraction = writer.contraction();
  const int64_t depths = depths_in_vector(contraction);
  const int64_t in_tap = ceil_div(contraction.depth, depths).fixed();
  // Taps that are whole k-tiles get an axis, which leaves no division for the packer.
  const int64_t outer_taps = in_tap % vectors == 0 ? contraction.taps() : 1;
  const Shape shape = {contraction.groups.fixed(),
                       round_up(ceil_div(contraction.channels, 32), vector_blocks).fixed(),
                       outer_taps,
                       ceil_div(count_term_vectors(contraction), vectors) / outer_taps,
                       4,
                       4,
                       2,
                       vectors,
                       depths};
  const Indices at = variables_for(shape);
  const Expr channel = (at[1] / vector_blocks * 4 + at[5]) * (8 * vector_blocks) +
                       at[1] % vector_blocks * 8 + at[4] * 2 + at[6];
  const Expr term = (at[2] * shape[3] + at[3]) * vectors + at[7];
  writer.pack_terms(shape, at[0], channel, term, at[8], depths);
}

}  // namespace ocellus::opencl
