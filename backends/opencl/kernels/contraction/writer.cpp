#include "backends/opencl/kernels/contraction/writer.h"

#include <algorithm>
#include <array>

#include "graph/interpreter/row_evaluator.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

constexpr std::array<std::string_view, 9> kAxisNames = {
    "batch", "row", "column", "group", "channel", "depth", "tap_row", "tap_column", "block"};

}  // namespace

ContractionWriter::ContractionWriter(const Work& work, const Primitive& primitive)
    : program_(work.program),
      layer_(make_layer(primitive)),
      draft(work),
      functions(draft, kAxisNames, contraction().type()) {
  draft.source.define("LIVE_PIXELS",
                      layer_.pixels_in_live_row.is(0)
                          ? "INT_MAX"
                          : fmt::format("(t{}[0] * {})", draft.tensors.add(primitive.live->count),
                                        draft.tensors.spell(layer_.pixels_in_live_row)));
  const Expr& padding = contraction().padding;
  draft.source.define("OUTSIDE", padding ? "AS_INPUT(NAME(load_padding)(TENSORS, 0))" : "0");
  if (padding)
    functions.write_loader("load_padding", {kDepth}, {kDepth, 1, 1},
                           draft.tensors.address(padding));
}

Kernel ContractionWriter::finish(std::string_view loops, const Extent& groups,
                                 std::string description) {
  const Window& rows = contraction().rows;
  const Window& columns = contraction().columns;
  draft.define({{"BATCH", contraction().batch},
                {"GROUPS", contraction().groups},
                {"DEPTH", contraction().depth},
                {"CHANNELS", contraction().channels},
                {"PIXELS", contraction().pixels()},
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
  return draft.finish({"kernels/contraction/pixels.cl", loops}, groups, std::move(description));
}

int ContractionWriter::add_packed(PackedConstant weights) {
  const int number = draft.tensors.add(std::move(weights));
  draft.source.define("PACKED_WEIGHTS", fmt::format("t{}", number));
  return number;
}

int ContractionWriter::add_packed_weights(const Shape& shape, const Bindings& point,
                                          const Expr& exists) {
  const Expr weight = substitute(contraction().weight, point);
  const DataType type = contraction().takes_halves ? DataType::F16 : weight->type;
  draft.source.define("WEIGHT_BITS", 8 * size_of(type));
  return add_packed({type, shape, select(exists, weight, like(weight, 0))});
}

int ContractionWriter::pack_terms(const Shape& shape, const Expr& group, const Expr& channel,
                                  const Expr& vector, const Expr& lane, int64_t width) {
  const Contraction& own = contraction();
  const int64_t in_tap = ceil_div(own.depth, width).fixed();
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

/// With its channels side by side, as the steps have them.
Expr ContractionWriter::pack_parameter(const Expr& parameter, int64_t even_depths, int64_t block) {
  const Contraction& own = contraction();
  const Tensor& source = program_.tensors[parameter->id].data.value();
  // Files repeat one zero point for each channel.
  const std::span<const std::byte> bytes = source.bytes();
  if (std::ranges::equal(bytes.subspan(size_of(source.type())),
                         bytes.first(bytes.size() - size_of(source.type()))))
    return element_of(source, 0);
  const Shape shape = {own.groups.fixed(), ceil_div(own.channels, block).fixed(),
                       ceil_div(own.depth, even_depths).fixed(), block};
  const Indices at = variables_for(shape);
  const int number = draft.tensors.add(PackedConstant{
      source.type(), shape,
      substitute(parameter, {{kGroup, at[0]},
                             {kDepth, at[2] * even_depths},
                             {kChannel, min(at[1] * block + at[3], own.channels - 1)}})});
  return load(number, parameter->type,
              {flatten({variable(kGroup, shape[0]), variable(kBlock, shape[1]),
                        variable(kDepth, own.depth) / even_depths, variable(kChannel, block)},
                       shape)});
}

/// The weight, from the packed `values` and from packed copies of all else that it loads.
Expr ContractionWriter::dequantise(const NarrowWeights& narrow, const Expr& values, int64_t block) {
  const Extent& channels = contraction().channels;
  const std::function<Expr(const Expr&)> visit = [&](const Expr& node) {
    if (node == narrow.values) return cast(values, node->type);
    if (node->op == Op::Cast && node.operand(0) == narrow.values) return cast(values, node->type);
    if (node->op == Op::Load) return pack_parameter(node, narrow.parameters.at(node), block);
    if (node->op == Op::Variable && node->id == kChannel)
      return variable(kBlock, ceil_div(channels, block)) * block + variable(kChannel, block);
    Indices operands;
    for (const Expr& operand : node->operands) operands.push_back(visit(operand));
    return operands.empty() ? node : rebuild(node, operands);
  };
  return visit(contraction().weight);
}

/// Constant weights are packed in the order in which they are read, in blocks of `block` channels.
/// Returns the load of channel `axis` within block kBlock.
Expr ContractionWriter::pack_weights(VectorAxis axis, int64_t block, WeightOrder order) {
  const std::optional<NarrowWeights> narrow = find_narrow_weights(program_, contraction());
  const int64_t together = narrow && narrow->bits == 4 ? 2 : 1;
  const Expr depth = variable(kDepth, contraction().depth);
  std::vector<std::pair<int, int64_t>> axes = {
      {kGroup, axis.variable == kGroup ? 1 : contraction().groups.fixed()},
      {kBlock, ceil_div(axis.extent, block).fixed()},
      {kTapRow, contraction().rows.taps},
      {kTapColumn, contraction().columns.taps},
      {kDepth, ceil_div(contraction().depth, together).fixed()},
      {axis.variable, block}};
  if (order == WeightOrder::DepthThenTaps) std::rotate(&axes[2], &axes[4], &axes[5]);
  Shape shape;
  Indices read;
  Bindings point;
  for (const auto& [id, extent] : axes) {
    point[id] = variable(static_cast<int>(shape.size()), extent);
    shape.push_back(extent);
    read.push_back(id == kDepth ? depth / together : variable(id, extent));
  }
  const Expr channel = point[kBlock] * block + point[axis.variable];
  const Expr exists = channel < axis.extent;
  point[axis.variable] = min(channel, axis.extent - 1);
  if (!narrow)
    return load(add_packed_weights(shape, point, exists), contraction().weight->type,
                {flatten(read, shape)});

  const auto value_at = [&](int64_t within) {
    Bindings own = point;
    own[kDepth] = min(point[kDepth] * together + within, contraction().depth - 1);
    return substitute(narrow->values, own);
  };
  const Expr byte = together == 1 ? value_at(0) : NarrowWeights::join(value_at(0), value_at(1));
  draft.source.define("WEIGHT_BITS", narrow->bits);
  const int number = add_packed({byte->type, shape, select(exists, byte, like(byte, 0))});
  return dequantise(*narrow, narrow->pick(load(number, byte->type, {flatten(read, shape)}), depth),
                    block);
}

void ContractionWriter::write_weight_loader(VectorAxis axis, int64_t block_vectors,
                                            WeightOrder order) {
  const std::initializer_list<int> axes = {kGroup, kBlock, kChannel, kDepth, kTapRow, kTapColumn};
  const int64_t block = block_vectors * axis.width;
  if (has_constant_weights(program_, contraction())) {
    functions.write_loader("load_weight", axes, {axis.variable, block, axis.width},
                           pack_weights(axis, block, order));
    return;
  }
  functions.write_loader("load_vector", axes, axis, draft.tensors.address(contraction().weight));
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

void ContractionWriter::write_store(VectorAxis axis, Epilogue epilogue) {
  // What an epilogue loads is read once, and would gain nothing by an image.
  draft.reads_images = false;
  functions.write_store({kBatch, kRow, kColumn, kGroup, kChannel}, axis, layer_.primitive,
                        epilogue);
}

void ContractionWriter::write_input_loader(VectorAxis axis, const Expr& input) {
  draft.source.define("SCALAR", functions.vector_type(1));
  draft.source.define("MULTIPLY_ADD(a, b, c)",
                      is_float(contraction().type()) ? "FMA(a, b, c)" : "((a) * (b) + (c))");
  draft.source.define("AS_INPUT(x)", "(x)");
  draft.source.define("INPUT_VECTOR", functions.vector_type(axis.width));
  draft.define({{"INPUT_WIDTH", axis.width}, {"INPUT_VECTORS", axis.vectors()}});
  functions.write_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, axis,
                         draft.tensors.address(input));
}

void ContractionWriter::write_functions(VectorAxis input, VectorAxis output, int64_t block_vectors,
                                        WeightOrder order, Epilogue epilogue) {
  draft.source.define("WIDTH", output.width);
  write_input_loader(input);
  write_weight_loader(output, block_vectors, order);
  write_store(output, epilogue);
}

}  // namespace ocellus::opencl
