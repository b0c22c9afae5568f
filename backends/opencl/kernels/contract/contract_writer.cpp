#include "backends/opencl/kernels/contract/contract_writer.h"

#include <algorithm>
#include <array>

#include "graph/base/text.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

constexpr std::array<std::string_view, 10> kAxisNames = {
    "batch", "row",     "column",     "group",   "channel",
    "depth", "tap_row", "tap_column", "feature", "block"};

std::string lanes_of(const std::string& vector, int64_t width, int64_t first, int64_t lanes) {
  return width_for(lanes) == width ? vector : vector + swizzle(first, width_for(lanes));
}

}  // namespace

ContractWriter::ContractWriter(const Program& program, const Primitive& primitive,
                               int64_t pixels_in_row)
    : program_(program),
      primitive_(primitive),
      contract_(std::get<Contract>(primitive.kind)),
      tensors_(program, primitive.output) {
  source_.define(
      "LIVE_PIXELS",
      pixels_in_row == 0 || !primitive.live
          ? "INT_MAX"
          : fmt::format("(t{}[0] * {})", tensors_.add(primitive.live->count), pixels_in_row));
}

std::string ContractWriter::vector_type(int64_t width) const {
  return vector_of(storage_type(contract_.type()), width);
}

void ContractWriter::define(std::initializer_list<std::pair<std::string_view, int64_t>> constants) {
  for (const auto& [name, value] : constants) source_.define(name, value);
}

Kernel ContractWriter::finish(std::string_view loops, int64_t groups, int64_t group_size,
                              std::string schedule) {
  const Window& rows = contract_.rows;
  const Window& columns = contract_.columns;
  define({{"GROUP_SIZE", group_size},
          {"BATCH", contract_.batch},
          {"GROUPS", contract_.groups},
          {"DEPTH", contract_.depth},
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
  tensors_.define_macros(source_);
  return {source_.finish(loops), tensors_.arguments(), groups, group_size, std::move(schedule)};
}

void ContractWriter::open_function(Emitter& emitter, const std::string& head,
                                   std::initializer_list<int> axes, const std::string& extra) {
  std::vector<std::string> parameters = {"TENSOR_PARAMETERS"};
  for (const int id : axes) {
    parameters.push_back(fmt::format("index_t {}", kAxisNames[id]));
    emitter.bind(id, std::string(kAxisNames[id]));
  }
  emitter.open(fmt::format("INLINE {}({}{})", head, join(parameters), extra));
}

void ContractWriter::write_function(const std::string& head, std::initializer_list<int> axes,
                                    VectorAxis axis, const std::vector<Expr>& roots,
                                    const std::string& extra, const Body& body,
                                    bool returns_result) {
  Emitter emitter(source_, tensors_);
  open_function(emitter, head, axes, extra);
  if (returns_result) source_.line("{} result = 0;", vector_type(axis.width));
  const int64_t run = can_vectorise(roots, axis.variable) ? axis.width : 1;
  const auto write_case = [&](const std::string& condition, const Expr& vector, int64_t lanes) {
    emitter.open(condition);
    for (int64_t first = 0; first < lanes; first += run) {
      const int64_t count = std::min(run, lanes - first);
      emitter.set_lanes(count);
      body(emitter, {{axis.variable, vector * axis.width + variable(kLane, count) + first}}, first,
           count);
    }
    emitter.close();
  };
  const int64_t whole = axis.extent / axis.width;
  const int64_t left = axis.extent % axis.width;
  const std::string test = fmt::format("if ({} < {})", kAxisNames[axis.variable], whole);
  if (whole > 0) write_case(left > 0 ? test : "", variable(axis.variable, whole), axis.width);
  if (left > 0) write_case(whole > 0 ? "else" : "", index(whole), left);
  if (returns_result) source_.line("return result;");
  emitter.close();
}

void ContractWriter::write_loader(std::string_view name, std::initializer_list<int> axes,
                                  VectorAxis axis, const Expr& value) {
  write_function(
      fmt::format("{} NAME({})", vector_type(axis.width), name), axes, axis, {value}, "",
      [&](Emitter& emitter, const Bindings& position, int64_t first, int64_t lanes) {
        source_.line("{} = {};", lanes_of("result", axis.width, first, lanes),
                     emitter.vector(substitute(value, position)));
      },
      true);
}

void ContractWriter::write_half_loader(std::string_view name, std::initializer_list<int> axes,
                                       int variable_id, int64_t extent, const Expr& value) {
  const Expr addressed = tensors_.address(value);
  const auto strided =
      addressed->op == Op::Load ? split_stride(addressed.operand(0), variable_id) : std::nullopt;
  const bool is_stored_so = strided && tensors_.type(addressed->id) == DataType::F16 &&
                            strided->stride == 1 && is_multiple(strided->rest, 8) &&
                            extent % 8 == 0;
  if (!is_stored_so)
    write_loader(fmt::format("{}_floats", name), axes, {variable_id, extent, 8}, addressed);
  Emitter emitter(source_, tensors_);
  open_function(emitter, fmt::format("uint4 NAME({})", name), axes);
  if (is_stored_so) {
    source_.line("return *(__global const uint4*)(t{} + {});", addressed->id,
                 emitter.value(strided->rest + variable(variable_id, extent / 8) * 8));
  } else {
    std::vector<std::string_view> names;
    for (const int id : axes) names.push_back(kAxisNames[id]);
    source_.line("return to_halves8(NAME({}_floats)(TENSORS, {}));", name, join(names));
  }
  emitter.close();
}

/// Gives their number among the tensors. They are zero where no weight `exists`.
int ContractWriter::add_packed_weights(const Shape& shape, const Bindings& point,
                                       const Expr& exists) {
  const Expr weight = substitute(contract_.weight, point);
  const int number =
      tensors_.add(PackedConstant{contract_.takes_halves ? DataType::F16 : contract_.type(), shape,
                                  select(exists, weight, like(weight, 0))});
  source_.define("PACKED_WEIGHTS", fmt::format("t{}", number));
  return number;
}

/// Constant weights are packed in the order in which they are read, in blocks of `block` channels.
/// Returns the load of channel `axis` within block kBlock.
Expr ContractWriter::pack_weights(VectorAxis axis, int64_t block, WeightOrder order) {
  std::vector<std::pair<int, int64_t>> axes = {
      {kGroup, axis.variable == kGroup ? 1 : contract_.groups},
      {kBlock, ceil_div(axis.extent, block)},
      {kTapRow, contract_.rows.taps},
      {kTapColumn, contract_.columns.taps},
      {kDepth, contract_.depth},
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
  return load(add_packed_weights(shape, point, channel < axis.extent), contract_.type(),
              {flatten(read, shape)});
}

/// For each block of 32 channels and step of 32 terms, the four loads of each of a warp's items.
void ContractWriter::pack_for_tensor_cores() {
  const int64_t vectors = ceil_div(contract_.depth, 8);
  // Taps that are whole steps get an axis, which leaves no division for the packer.
  const int64_t outer_taps = vectors % 4 == 0 ? contract_.taps() : 1;
  const Shape shape = {contract_.groups,
                       ceil_div(contract_.channels, 32),
                       outer_taps,
                       ceil_div(contract_.taps() * vectors, 4) / outer_taps,
                       4,
                       4,
                       2,
                       4,
                       8};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * 32 + at[5] * 8 + at[4] * 2 + at[6];
  const Expr term = (at[2] * shape[3] + at[3]) * 4 + at[7];
  const Expr tap = min(term / vectors, contract_.taps() - 1);
  const Expr depth = term % vectors * 8 + at[8];
  add_packed_weights(shape,
                     {{kGroup, at[0]},
                      {kChannel, min(channel, contract_.channels - 1)},
                      {kDepth, min(depth, contract_.depth - 1)},
                      {kTapRow, tap / contract_.columns.taps},
                      {kTapColumn, tap % contract_.columns.taps}},
                     (channel < contract_.channels) & (depth < contract_.depth) &
                         (term < contract_.taps() * vectors));
}

void ContractWriter::write_weight_loader(VectorAxis axis, int64_t block_vectors,
                                         WeightOrder order) {
  const std::initializer_list<int> axes = {kGroup, kBlock, kChannel, kDepth, kTapRow, kTapColumn};
  const int64_t block = block_vectors * axis.width;
  if (program_.is_constant(contract_.weight)) {
    write_loader("load_weight", axes, {axis.variable, block, axis.width},
                 pack_weights(axis, block, order));
    return;
  }
  write_loader("load_vector", axes, axis, tensors_.address(contract_.weight));
  const std::string_view vector = kAxisNames[axis.variable];
  source_.open(
      fmt::format("INLINE {} NAME(load_weight)(TENSOR_PARAMETERS, index_t group, index_t block, "
                  "index_t channel, index_t depth, index_t tap_row, index_t tap_column)",
                  vector_type(axis.width)));
  source_.line("{0} = min(block * {1} + {0}, (index_t){2});", vector, block_vectors,
               ceil_div(axis.extent, axis.width) - 1);
  source_.line("return NAME(load_vector)(TENSORS, group, 0, channel, depth, tap_row, tap_column);");
  source_.close();
}

void ContractWriter::write_store(VectorAxis axis) {
  constexpr TensorId kSum = -1;
  source_.define("VECTORS", axis.vectors());
  const Expr offset = tensors_.output_offset(primitive_.store);
  const Expr sum = load(kSum, contract_.type(), {variable(axis.variable, axis.extent)});
  const Expr value =
      replace(tensors_.address(primitive_.value), accumulator(contract_.type()), sum);
  write_function(
      "void NAME(store_output)", {kBatch, kRow, kColumn, kGroup, kChannel}, axis, {value},
      fmt::format(", {} sum", vector_type(axis.width)),
      [&](Emitter& emitter, const Bindings& position, int64_t first, int64_t lanes) {
        emitter.assume(substitute(sum, position), lanes_of("sum", axis.width, first, lanes));
        emitter.store(substitute(offset, position), substitute(value, position));
      },
      false);
}

void ContractWriter::write_functions(VectorAxis input, VectorAxis output, int64_t block_vectors,
                                     WeightOrder order) {
  source_.define("SCALAR", vector_type(1));
  source_.define("MULTIPLY_ADD(a, b, c)",
                 is_float(contract_.type()) ? "fma(a, b, c)" : "((a) * (b) + (c))");
  source_.define("VECTOR", vector_type(output.width));
  source_.define("INPUT_VECTOR", vector_type(input.width));
  define(
      {{"WIDTH", output.width}, {"INPUT_WIDTH", input.width}, {"INPUT_VECTORS", input.vectors()}});
  write_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, input,
               tensors_.address(contract_.input));
  write_weight_loader(output, block_vectors, order);
  write_store(output);
}

void ContractWriter::write_tensor_core_functions() {
  define({{"CHANNELS", contract_.channels}, {"INPUT_VECTORS", ceil_div(contract_.depth, 8)}});
  write_half_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, kDepth, contract_.depth,
                    contract_.input);
  if (program_.is_constant(contract_.weight)) {
    pack_for_tensor_cores();
  } else {
    write_half_loader("load_weight", {kGroup, kChannel, kDepth, kTapRow, kTapColumn}, kDepth,
                      contract_.depth, contract_.weight);
  }
  write_store({kChannel, contract_.channels, 8});
}

void ContractWriter::write_attention_functions(const Attention& attention) {
  define({{"FEATURE_VECTORS", ceil_div(attention.features, 8)},
          {"ALLOWS_NO_KEYS", attention.allows_no_keys ? 1 : 0}});
  write_half_loader("load_query", {kGroup, kColumn, kFeature}, kFeature, attention.features,
                    attention.query);
  write_half_loader("load_key", {kGroup, kDepth, kFeature}, kFeature, attention.features,
                    attention.key);
  write_half_loader("load_weight", {kGroup, kDepth, kChannel}, kChannel, contract_.channels,
                    contract_.weight);
  Emitter emitter(source_, tensors_);
  open_function(emitter, "float NAME(score)", {kGroup, kColumn, kDepth}, ", float sum");
  emitter.assume(accumulator(), "sum");
  source_.line("return {};", emitter.value(tensors_.address(attention.score)));
  emitter.close();
  write_store({kChannel, contract_.channels, 8});
}

}  // namespace ocellus::opencl
