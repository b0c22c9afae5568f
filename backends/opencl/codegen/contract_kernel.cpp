// The kernel of a Contract: a template from kernels/ for the loops, and generated functions for its
// fused loads and store. kernels/prelude.cl describes those.
#include <array>

#include "backends/opencl/codegen/contract_schedule.h"
#include "backends/opencl/codegen/emitter.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"
#include "graph/text.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kStagedTemplate =
#include "kernels/contract_staged.cl.inc"
    ;
constexpr std::string_view kTiledTemplate =
#include "kernels/contract_tiled.cl.inc"
    ;
constexpr std::string_view kDepthwiseTemplate =
#include "kernels/contract_depthwise.cl.inc"
    ;

constexpr std::array<std::string_view, 8> kAxisNames = {
    "batch", "row", "column", "group", "channel", "depth", "tap_row", "tap_column"};
/// The weights' vectors are counted in blocks; this variable is the block.
constexpr int kBlock = kTapColumn + 1;

/// With one tap and no padding, rows and images need no telling apart: all pixels form one row.
Primitive with_pixels_in_one_row(Primitive primitive) {
  auto& contract = std::get<Contract>(primitive.kind);
  if (contract.taps() > 1 || contract.rows.reads_padding() || contract.columns.reads_padding()) {
    return primitive;
  }
  const Shape pixels = {contract.batch, contract.rows.output, contract.columns.output};
  const int64_t count = element_count(pixels);
  const Indices at = unflatten(variable(kColumn, count), pixels);
  contract.input =
      substitute(contract.input, bind_axes({at[0], contract.rows.source(at[1], index(0)),
                                            contract.columns.source(at[2], index(0))}));
  primitive.value = substitute(primitive.value, bind_axes(at));
  primitive.store = substitute(primitive.store, bind_axes(at));
  contract.batch = 1;
  contract.rows = {};
  contract.columns = {.input = count, .output = count};
  return primitive;
}

/// How many of the leading pixels each live row stands for; 0 if they do not lie in that order.
int64_t pixels_in_live_row(const Primitive& primitive) {
  if (!primitive.live) return 0;
  const Contract& contract = *primitive.contract();
  const Expr& row = primitive.live->row;
  const Expr& axis = row->op == Op::FloorDiv ? row.operand(0) : row;
  const int64_t steps = row->op == Op::FloorDiv ? row->integer : 1;
  if (axis == variable(kBatch, contract.batch) && contract.batch > 1)
    return steps * contract.rows.output * contract.columns.output;
  const bool is_one_row = contract.batch * contract.rows.output == 1;
  return is_one_row && axis == variable(kColumn, contract.columns.output) ? steps : 0;
}

/// What to schedule for: of a list with a live count, a few rows are usually live.
Contract typical_work(Contract contract, int64_t pixels_in_row) {
  if (pixels_in_row == 0) return contract;
  if (contract.batch > 1) {
    contract.batch = ceil_div(contract.batch, 8);
  } else {
    contract.columns.output =
        std::min(contract.columns.output,
                 std::max({pixels_in_row, contract.columns.output / 8, int64_t{6}}));
  }
  return contract;
}

/// An axis that a function walks in vectors.
struct VectorAxis {
  int variable;
  int64_t extent;
  int64_t width;
};

class ContractWriter {
 public:
  ContractWriter(const Program& program, const Primitive& primitive, int64_t pixels_in_row)
      : program_(program),
        primitive_(primitive),
        contract_(std::get<Contract>(primitive.kind)),
        tensors_(program, primitive.output) {
    source_.define(
        "LIVE_PIXELS",
        pixels_in_row == 0
            ? "INT_MAX"
            : fmt::format("(t{}[0] * {})", tensors_.add(primitive.live->count), pixels_in_row));
  }

  Kernel write(const StagedSchedule& s) {
    const VectorAxis channels{kChannel, contract_.channels, s.width};
    write_functions({kDepth, contract_.depth, s.depth_width}, channels, s.tile_vectors);
    if (s.prefetches && packed_weights_ > 0)
      source_.define("PREFETCHED_WEIGHTS", fmt::format("t{}", packed_weights_));
    define({{"TILE_ROWS", s.tile_rows},
            {"TILE_COLUMNS", s.tile_columns},
            {"TILE_VECTORS", s.tile_vectors},
            {"ITEM_ROWS", s.item_rows},
            {"ITEM_COLUMNS", s.item_columns},
            {"ITEM_BLOCKS", s.item_blocks},
            {"PATCH_ROWS", contract_.rows.span(s.item_rows)},
            {"PATCH_COLUMNS", contract_.columns.span(s.item_columns)},
            {"PITCH", s.pitch(contract_)}});
    return finish(kStagedTemplate, s.items(contract_), 1,
                  fmt::format("staged: tile {}x{}x{}, item {}x{}x{}, {} items", s.tile_rows,
                              s.tile_columns, s.tile_vectors * s.width, s.item_rows, s.item_columns,
                              s.item_blocks * s.tile_vectors * s.width, s.items(contract_)));
  }

  Kernel write(const TiledSchedule& s) {
    const VectorAxis channels{kChannel, contract_.channels, s.width};
    write_functions({kDepth, contract_.depth, s.depth_width}, channels,
                    s.tile_vectors * s.group_vectors);
    define({{"TILE_PIXELS", s.tile_pixels},
            {"TILE_VECTORS", s.tile_vectors},
            {"GROUP_VECTORS", s.group_vectors},
            {"GROUP_PIXELS", s.group_pixels},
            {"SLICES", s.slices}});
    Kernel kernel = finish(kTiledTemplate, s.groups(contract_), s.group_size(),
                           fmt::format("tiled: tile {}x{}, group {}x{}, {} slices, {} groups",
                                       s.tile_pixels, s.tile_vectors * s.width, s.group_pixels,
                                       s.group_vectors, s.slices, s.groups(contract_)));
    kernel.needs_own_group = s.slices > 1;
    if (s.slices > 1)
      kernel.local_bytes = 4 * s.group_size() * s.tile_pixels * s.tile_vectors * s.width;
    return kernel;
  }

  Kernel write(const DepthwiseSchedule& s) {
    const VectorAxis groups{kGroup, contract_.groups, s.width};
    write_functions(groups, groups, ceil_div(groups.extent, s.width));
    define({{"TILE_COLUMNS", s.tile_columns},
            {"ITEM_ROWS", s.item_rows},
            {"ITEM_TILES", s.item_tiles},
            {"ITEM_VECTORS", s.item_vectors},
            {"ITEMS", s.items(contract_)}});
    return finish(kDepthwiseTemplate, ceil_div(s.items(contract_), s.group_size), s.group_size,
                  fmt::format("depthwise: tile {}x{}, {} items", s.tile_columns, s.width,
                              s.items(contract_)));
  }

 private:
  std::string vector_type(int64_t width) const {
    return vector_of(storage_type(contract_.type()), width);
  }

  void define(std::initializer_list<std::pair<std::string_view, int64_t>> constants) {
    for (const auto& [name, value] : constants) source_.define(name, value);
  }

  Kernel finish(std::string_view loops, int64_t groups, int64_t group_size, std::string schedule) {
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

  using Body =
      std::function<void(Emitter&, const Bindings& position, int64_t first, int64_t lanes)>;

  /// A function whose parameter for `axis` counts vectors. `body` is written for a whole vector,
  /// and for a ragged last one; or for each lane, if `roots` cannot be computed as vectors.
  void write_function(const std::string& head, std::initializer_list<int> axes, VectorAxis axis,
                      const std::vector<Expr>& roots, const std::string& extra, const Body& body,
                      bool returns_result) {
    Emitter emitter(source_, tensors_);
    std::vector<std::string> parameters = {"TENSOR_PARAMETERS"};
    for (const int id : axes) {
      const std::string_view name = id == kBlock ? "block" : kAxisNames[id];
      parameters.push_back(fmt::format("index_t {}", name));
      emitter.bind(id, std::string(name));
    }
    emitter.open(fmt::format("INLINE {}({}{})", head, join(parameters), extra));
    if (returns_result) source_.line("{} result = 0;", vector_type(axis.width));
    const int64_t run = can_vectorise(roots, axis.variable) ? axis.width : 1;
    const auto write_case = [&](const std::string& condition, const Expr& vector, int64_t lanes) {
      emitter.open(condition);
      for (int64_t first = 0; first < lanes; first += run) {
        const int64_t count = std::min(run, lanes - first);
        emitter.set_lanes(count);
        body(emitter, {{axis.variable, vector * axis.width + variable(kLane, count) + first}},
             first, count);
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

  static std::string lanes_of(const std::string& vector, int64_t width, int64_t first,
                              int64_t lanes) {
    return width_for(lanes) == width ? vector : vector + swizzle(first, width_for(lanes));
  }

  void write_loader(std::string_view name, std::initializer_list<int> axes, VectorAxis axis,
                    const Expr& value) {
    write_function(
        fmt::format("{} NAME({})", vector_type(axis.width), name), axes, axis, {value}, "",
        [&](Emitter& emitter, const Bindings& position, int64_t first, int64_t lanes) {
          source_.line("{} = {};", lanes_of("result", axis.width, first, lanes),
                       emitter.vector(substitute(value, position)));
        },
        true);
  }

  /// Constant weights are packed in the order in which they are read, in blocks of `block` channels
  /// with zeros after the last. Returns the load of channel `axis` within block kBlock.
  Expr pack_weights(VectorAxis axis, int64_t block) {
    const int64_t blocks = ceil_div(axis.extent, block);
    const bool by_group = axis.variable == kGroup;
    const Shape shape = {by_group ? 1 : contract_.groups, blocks,          contract_.rows.taps,
                         contract_.columns.taps,          contract_.depth, block};
    const Indices at = variables_for(shape);
    const Expr channel = at[1] * block + at[5];
    Bindings point = {{kGroup, at[0]}, {kTapRow, at[2]}, {kTapColumn, at[3]}, {kDepth, at[4]}};
    point[axis.variable] = min(channel, axis.extent - 1);
    const Expr weight = substitute(contract_.weight, point);
    packed_weights_ = tensors_.add(PackedConstant{
        contract_.type(), shape, select(channel < axis.extent, weight, like(weight, 0))});
    const Indices read = {variable(kGroup, shape[0]),  variable(kBlock, blocks),
                          variable(kTapRow, shape[2]), variable(kTapColumn, shape[3]),
                          variable(kDepth, shape[4]),  variable(axis.variable, block)};
    return load(packed_weights_, contract_.type(), {flatten(read, shape)});
  }

  void write_weight_loader(VectorAxis axis, int64_t block_vectors) {
    const std::initializer_list<int> axes = {kGroup, kBlock, kChannel, kDepth, kTapRow, kTapColumn};
    const int64_t block = block_vectors * axis.width;
    if (program_.is_constant(contract_.weight)) {
      write_loader("load_weight", axes, {axis.variable, block, axis.width},
                   pack_weights(axis, block));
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
    source_.line(
        "return NAME(load_vector)(TENSORS, group, 0, channel, depth, tap_row, tap_column);");
    source_.close();
  }

  void write_store(VectorAxis axis) {
    constexpr TensorId kSum = -1;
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

  void write_functions(VectorAxis input, VectorAxis output, int64_t block_vectors) {
    source_.define("SCALAR", vector_type(1));
    source_.define("MULTIPLY_ADD(a, b, c)",
                   is_float(contract_.type()) ? "fma(a, b, c)" : "((a) * (b) + (c))");
    source_.define("VECTOR", vector_type(output.width));
    source_.define("INPUT_VECTOR", vector_type(input.width));
    define({{"VECTORS", ceil_div(output.extent, output.width)},
            {"INPUT_WIDTH", input.width},
            {"INPUT_VECTORS", ceil_div(input.extent, input.width)}});
    write_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, input,
                 tensors_.address(contract_.input));
    write_weight_loader(output, block_vectors);
    write_store(output);
  }

  const Program& program_;
  const Primitive& primitive_;
  const Contract& contract_;
  KernelTensors tensors_;
  Source source_;
  int packed_weights_ = 0;  ///< Their number among the tensors, if they are constant.
};

}  // namespace

Kernel generate_contract(const Program& program, const Primitive& primitive, const Target& target) {
  const int64_t pixels_in_row = pixels_in_live_row(primitive);
  if (const auto& contract = std::get<Contract>(primitive.kind); contract.is_depthwise()) {
    return ContractWriter(program, primitive, pixels_in_row)
        .write(choose_depthwise(typical_work(contract, pixels_in_row), target));
  }
  const Primitive flattened = with_pixels_in_one_row(primitive);
  const Contract contract = typical_work(std::get<Contract>(flattened.kind), pixels_in_row);
  ContractWriter writer(program, flattened, pixels_in_row);
  if (target.cpu_schedule) {
    if (const auto staged = choose_staged(contract, target)) return writer.write(*staged);
  }
  return writer.write(choose_tiled(contract, target));
}

}  // namespace ocellus::opencl
