#include "backends/opencl/kernels/contract/writer.h"

#include <algorithm>
#include <array>

#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

constexpr std::array<std::string_view, 9> kAxisNames = {
    "batch", "row", "column", "group", "channel", "depth", "tap_row", "tap_column", "block"};

}  // namespace

ContractWriter::ContractWriter(const Work& work, const Primitive& primitive)
    : program_(work.program),
      layer_(make_layer(primitive)),
      draft(work),
      functions(draft, kAxisNames, contract().type()) {
  draft.source.define("LIVE_PIXELS",
                      layer_.pixels_in_live_row.is(0)
                          ? "INT_MAX"
                          : fmt::format("(t{}[0] * {})", draft.tensors.add(primitive.live->count),
                                        draft.tensors.spell(layer_.pixels_in_live_row)));
  const Expr& padding = contract().padding;
  draft.source.define("OUTSIDE", padding ? "NAME(load_padding)(TENSORS, 0)" : "0");
  if (padding)
    functions.write_loader("load_padding", {kDepth}, {kDepth, 1, 1},
                           draft.tensors.address(padding));
}

Kernel ContractWriter::finish(std::string_view loops, const Extent& groups,
                              std::string description) {
  const Window& rows = contract().rows;
  const Window& columns = contract().columns;
  draft.define({{"BATCH", contract().batch},
                {"GROUPS", contract().groups},
                {"DEPTH", contract().depth},
                {"CHANNELS", contract().channels},
                {"PIXELS", contract().pixels()},
                {"ROWS", rows.output},
                {"COLUMNS", columns.output},
                {"INPUT_ROWS", rows.input},
                {"INPUT_COLUMNS", columns.input},
                {"TAP_ROWS", rows.taps},
                {"TAP_COLUMNS", columns.taps},
                {"ROW_STRIDE", rows.stride},
                {"COLUMN_STRIDE", columns.stride},
                {"ROW_DILATION", rows.dilation},
                {"COLUMN_DILATION", columns.dilation},
                {"ROW_PAD", rows.pad},
                {"COLUMN_PAD", columns.pad},
                {"READS_PADDING", rows.reads_padding() || columns.reads_padding() ? 1 : 0}});
  return draft.finish({"kernels/contract/pixels.cl", loops}, groups, std::move(description));
}

int ContractWriter::add_packed_weights(const Shape& shape, const Bindings& point,
                                       const Expr& exists) {
  const Expr weight = substitute(contract().weight, point);
  const int number =
      draft.tensors.add(PackedConstant{contract().takes_halves ? DataType::F16 : weight->type,
                                       shape, select(exists, weight, like(weight, 0))});
  draft.source.define("PACKED_WEIGHTS", fmt::format("t{}", number));
  return number;
}

int ContractWriter::pack_terms(const Shape& shape, const Expr& group, const Expr& channel,
                               const Expr& vector, const Expr& lane, int64_t width) {
  const Contract& own = contract();
  const int64_t in_tap = ceil_div(own.depth, width);
  const Expr tap = min(vector / in_tap, own.taps() - 1);
  const Expr depth = vector % in_tap * width + lane;
  return add_packed_weights(
      shape,
      {{kGroup, group},
       {kChannel, min(channel, own.channels - 1)},
       {kDepth, min(depth, own.depth - 1)},
       {kTapRow, tap / own.columns.taps},
       {kTapColumn, tap % own.columns.taps}},
      (channel < own.channels) & (depth < own.depth) & (vector < own.taps() * in_tap));
}

/// Constant weights are packed in the order in which they are read, in blocks of `block` channels.
/// Returns the load of channel `axis` within block kBlock.
Expr ContractWriter::pack_weights(VectorAxis axis, int64_t block, WeightOrder order) {
  std::vector<std::pair<int, int64_t>> axes = {
      {kGroup, axis.variable == kGroup ? Extent(1) : contract().groups},
      {kBlock, ceil_div(axis.extent, block)},
      {kTapRow, contract().rows.taps},
      {kTapColumn, contract().columns.taps},
      {kDepth, contract().depth},
      {axis.variable, block}};
  if (order == WeightOrder::DepthThenTaps) std::rotate(&axes[2], &axes[4], &axes[5]);
  Shape shape;
  Indices read;
  Bindings point;
  for (const auto& [id, extent] : axes) {
    point[id] = variable(static_cast<int>(shape.size()), extent);
    shape.push_back(extent);
    read.push_back(variable(id, extent));
  }
  const Expr channel = point[kBlock] * block + point[axis.variable];
  point[axis.variable] = min(channel, axis.extent - 1);
  return load(add_packed_weights(shape, point, channel < axis.extent), contract().weight->type,
              {flatten(read, shape)});
}

void ContractWriter::write_weight_loader(VectorAxis axis, int64_t block_vectors,
                                         WeightOrder order) {
  const std::initializer_list<int> axes = {kGroup, kBlock, kChannel, kDepth, kTapRow, kTapColumn};
  const int64_t block = block_vectors * axis.width;
  if (has_constant_weights(program_, contract())) {
    functions.write_loader("load_weight", axes, {axis.variable, block, axis.width},
                           pack_weights(axis, block, order));
    return;
  }
  functions.write_loader("load_vector", axes, axis, draft.tensors.address(contract().weight));
  const std::string_view vector = kAxisNames[axis.variable];
  draft.source.open(
      fmt::format("INLINE {} NAME(load_weight)(TENSOR_PARAMETERS, index_t group, index_t block, "
                  "index_t channel, index_t depth, index_t tap_row, index_t tap_column)",
                  functions.vector_type(axis.width)));
  draft.source.line("{0} = min(block * {1} + {0}, (index_t){2});", vector, block_vectors,
                    draft.tensors.spell(axis.vectors() - 1));
  draft.source.line(
      "return NAME(load_vector)(TENSORS, group, 0, channel, depth, tap_row, tap_column);");
  draft.source.close();
}

void ContractWriter::write_store(VectorAxis axis, Finishing finishing) {
  functions.write_store({kBatch, kRow, kColumn, kGroup, kChannel}, axis, layer_.primitive,
                        finishing);
}

void ContractWriter::write_input_loader(VectorAxis axis) {
  draft.source.define("INPUT_VECTOR", functions.vector_type(axis.width));
  draft.define({{"INPUT_WIDTH", axis.width}, {"INPUT_VECTORS", axis.vectors()}});
  functions.write_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, axis,
                         draft.tensors.address(contract().input));
}

void ContractWriter::write_functions(VectorAxis input, VectorAxis output, int64_t block_vectors,
                                     WeightOrder order, Finishing finishing) {
  draft.source.define("SCALAR", functions.vector_type(1));
  draft.source.define("MULTIPLY_ADD(a, b, c)",
                      is_float(contract().type()) ? "fma(a, b, c)" : "((a) * (b) + (c))");
  draft.source.define("WIDTH", output.width);
  draft.source.define("AS_INPUT(x)", "(x)");
  write_input_loader(input);
  write_weight_loader(output, block_vectors, order);
  write_store(output, finishing);
}

}  // namespace ocellus::opencl
