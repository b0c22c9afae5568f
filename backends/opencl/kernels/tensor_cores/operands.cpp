#include "backends/opencl/kernels/tensor_cores/operands.h"

#include <algorithm>

#include "graph/primitives/index_math.h"

namespace ocellus::opencl {

bool suits_tensor_cores(const Work& work) {
  if (!work.target.device.has_tensor_cores || !is_dense(work.primitive)) return false;
  const Contract& contract = *work.primitive.contract();
  return has_fixed_channels(contract) && contract.takes_halves;
}

LayerLoad load_of(const Work& work) {
  const Layer layer = make_layer(with_taps_in_depth(work, 8));
  const Contract& contract = layer.contract();
  KernelTensors tensors(work.program, work.primitive.output);
  const Expr input = tensors.address(contract.input);
  const std::vector<Expr> loads = find_all(input, Op::Load);
  const bool loads_vectors = std::ranges::all_of(loads, [&](const Expr& node) {
    return vector_offset(node.operand(0), {kDepth, contract.depth, 8}).has_value();
  });
  const bool is_stored =
      loads_vectors && input->op == Op::Load && tensors.type(input->id) == DataType::F16;
  LayerLoad load{layer.typical, is_stored                  ? 1.
                                : has_dear_input(contract) ? 14.
                                : loads_vectors            ? 3.
                                                           : 8.};
  const auto bytes_of = [&](TensorId id) {
    return static_cast<double>(size_of(work.program.tensors[id].type));
  };
  load.output_bytes = bytes_of(work.primitive.output);
  for (const Expr& node : nodes_of({work.primitive.value})) {
    if (node->op == Op::Load && (node->depends_on(kColumn) || node->depends_on(kRow)))
      load.output_bytes += bytes_of(node->id);
    if (!node->is_index && node->varies) load.store_cost += node->op == Op::Erf ? 9 : 1;
  }
  return load;
}

bool write_input_and_store(ContractWriter& writer) {
  const Contract& contract = writer.contract();
  const bool is_stored =
      writer.functions.write_half_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth},
                                         kDepth, contract.depth, contract.input);
  writer.write_store({kChannel, contract.channels, 8}, Finishing::Apart);
  writer.draft.source.define("INPUT_VECTOR", "uint4");
  writer.draft.define({{"INPUT_VECTORS", ceil_div(contract.depth, 8)}});
  return is_stored;
}

void pack_in_steps(ContractWriter& writer, int64_t vectors) {
  const Contract& contract = writer.contract();
  const int64_t in_tap = ceil_div(contract.depth, 8);
  // Taps that are whole steps get an axis, which leaves no division for the packer.
  const int64_t outer_taps = in_tap % vectors == 0 ? contract.taps() : 1;
  const Shape shape = {contract.groups,
                       ceil_div(contract.channels, 32),
                       outer_taps,
                       ceil_div(count_term_vectors(contract), vectors) / outer_taps,
                       4,
                       4,
                       2,
                       vectors,
                       8};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * 32 + at[5] * 8 + at[4] * 2 + at[6];
  const Expr term = (at[2] * shape[3] + at[3]) * vectors + at[7];
  writer.pack_terms(shape, at[0], channel, term, at[8], 8);
}

}  // namespace ocellus::opencl
