// The kernel of a Contract: a template from kernels/ for the loops, and the constants of a
// schedule.
#include "backends/opencl/kernels/contract/contract_schedule.h"
#include "backends/opencl/kernels/contract/contract_writer.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kStagedTemplate =
#include "kernels/staged.cl.inc"
    ;
constexpr std::string_view kWinogradTemplate =
#include "kernels/winograd.cl.inc"
    ;
constexpr std::string_view kTiledTemplate =
#include "kernels/tiled.cl.inc"
    ;
constexpr std::string_view kDepthwiseTemplate =
#include "kernels/depthwise.cl.inc"
    ;
constexpr std::string_view kTensorCoreTemplate =
#include "kernels/tensor_cores.cl.inc"
    ;
constexpr std::string_view kAttentionTemplate =
#include "kernels/warp_attention.cl.inc"
    ;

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

/// A tensor core's item loads 8 neighbouring depths, so a picture's few channels would leave most
/// of its terms empty. This makes the whole window the depth.
Primitive with_taps_in_depth(Primitive primitive) {
  auto& contract = std::get<Contract>(primitive.kind);
  Window& rows = contract.rows;
  Window& columns = contract.columns;
  const Shape window = {rows.taps, columns.taps, contract.depth};
  const Indices at = unflatten(variable(kDepth, element_count(window)), window);
  const Expr row = rows.source(variable(kRow, rows.output), at[0]);
  const Expr column = columns.source(variable(kColumn, columns.output), at[1]);
  const Expr input =
      substitute(contract.input, {{kRow, to_index(row, {0, rows.input - 1})},
                                  {kColumn, to_index(column, {0, columns.input - 1})},
                                  {kDepth, at[2]}});
  contract.input =
      select(within(row, rows.input) & within(column, columns.input), input, like(input, 0));
  contract.weight =
      substitute(contract.weight, {{kTapRow, at[0]}, {kTapColumn, at[1]}, {kDepth, at[2]}});
  contract.depth = element_count(window);
  rows = {.input = rows.output, .output = rows.output};
  columns = {.input = columns.output, .output = columns.output};
  return primitive;
}

Kernel write(ContractWriter& writer, const StagedSchedule& s) {
  const Contract& contract = writer.contract();
  writer.write_functions({kDepth, contract.depth, s.depth_width},
                         {kChannel, contract.channels, s.width}, s.tile_vectors);
  writer.define({{"TILE_ROWS", s.tile_rows},
                 {"TILE_COLUMNS", s.tile_columns},
                 {"TILE_VECTORS", s.tile_vectors},
                 {"ITEM_ROWS", s.item_rows},
                 {"ITEM_COLUMNS", s.item_columns},
                 {"ITEM_BLOCKS", s.item_blocks},
                 {"PATCH_ROWS", contract.rows.span(s.item_rows)},
                 {"PATCH_COLUMNS", contract.columns.span(s.item_columns)},
                 {"PITCH", s.pitch(contract)},
                 {"CHUNK", contract.depth / s.chunks},
                 {"PREFETCHES", s.prefetches ? 1 : 0}});
  return writer.finish(
      kStagedTemplate, s.items(contract), 1,
      fmt::format("staged: tile {}x{}x{}, item {}x{}x{}, {} chunk(s), {} items", s.tile_rows,
                  s.tile_columns, s.tile_vectors * s.width, s.item_rows, s.item_columns,
                  s.item_blocks * s.tile_vectors * s.width, s.chunks, s.items(contract)));
}

Kernel write(ContractWriter& writer, const WinogradSchedule& s) {
  const Contract& contract = writer.contract();
  writer.write_functions({kDepth, contract.depth, s.width}, {kChannel, contract.channels, s.width},
                         s.tile_vectors, WeightOrder::DepthThenTaps);
  writer.define({{"TILE_PIXELS", s.tile_pixels},
                 {"TILE_VECTORS", s.tile_vectors},
                 {"ITEM_TILES", s.item_tiles},
                 {"ITEM_BLOCKS", s.item_blocks},
                 {"PITCH", padded_depth(contract.depth, s.width)}});
  return writer.finish(kWinogradTemplate, s.items(contract), 1,
                       fmt::format("winograd: tile {}x{}, item {}x{}, {} items", s.tile_pixels,
                                   s.tile_vectors * s.width, s.item_tiles,
                                   s.item_blocks * s.tile_vectors * s.width, s.items(contract)));
}

Kernel write(ContractWriter& writer, const TiledSchedule& s) {
  const Contract& contract = writer.contract();
  writer.write_functions({kDepth, contract.depth, s.depth_width},
                         {kChannel, contract.channels, s.width}, s.tile_vectors * s.group_vectors);
  writer.define({{"TILE_PIXELS", s.tile_pixels},
                 {"TILE_VECTORS", s.tile_vectors},
                 {"GROUP_VECTORS", s.group_vectors},
                 {"GROUP_PIXELS", s.group_pixels},
                 {"SLICES", s.slices},
                 {"STAGES_INPUT", s.stages_input ? 1 : 0}});
  Kernel kernel = writer.finish(
      kTiledTemplate, s.groups(contract), s.group_size(),
      fmt::format("tiled: tile {}x{}, group {}x{}, {} slices, {} groups{}", s.tile_pixels,
                  s.tile_vectors * s.width, s.group_pixels, s.group_vectors, s.slices,
                  s.groups(contract), s.stages_input ? ", staged" : ""));
  kernel.local_bytes = s.local_bytes(contract);
  kernel.needs_own_group = kernel.local_bytes > 0;
  return kernel;
}

Kernel write(ContractWriter& writer, const TensorCoreSchedule& s) {
  const Contract& contract = writer.contract();
  writer.write_tensor_core_functions();
  writer.define({{"TILE_STRIPS", s.tile_strips},
                 {"TILE_BLOCKS", s.tile_blocks},
                 {"GROUP_STRIPS", s.group_strips},
                 {"GROUP_BLOCKS", s.group_blocks},
                 {"SLICES", s.slices},
                 {"STAGES", s.stages}});
  Kernel kernel = writer.finish(
      kTensorCoreTemplate, s.groups(contract), 32 * s.warps(),
      fmt::format("tensor cores: tile {}x{}, group {}x{}, {} slices, {} stages, {} groups",
                  16 * s.tile_strips, 32 * s.tile_blocks, s.group_strips, s.group_blocks, s.slices,
                  s.stages, s.groups(contract)));
  kernel.local_bytes = s.local_bytes();
  kernel.needs_own_group = s.slices > 1;
  kernel.granule = 32;
  return kernel;
}

Kernel write(ContractWriter& writer, const DepthwiseSchedule& s) {
  const Contract& contract = writer.contract();
  const VectorAxis groups{kGroup, contract.groups, s.width};
  writer.write_functions(groups, groups, groups.vectors());
  writer.define({{"TILE_COLUMNS", s.tile_columns},
                 {"ITEM_ROWS", s.item_rows},
                 {"ITEM_TILES", s.item_tiles},
                 {"ITEM_VECTORS", s.item_vectors},
                 {"ITEMS", s.items(contract)}});
  return writer.finish(
      kDepthwiseTemplate, ceil_div(s.items(contract), s.group_size), s.group_size,
      fmt::format("depthwise: tile {}x{}, {} items", s.tile_columns, s.width, s.items(contract)));
}

Kernel write_attention(ContractWriter writer, const Attention& attention, const Target& target) {
  const int64_t warps = writer.contract().groups * ceil_div(writer.contract().columns.output, 16);
  const int64_t in_group = warps >= 8 * target.compute_units ? 4
                           : warps > target.compute_units    ? 2
                                                             : 1;
  writer.write_attention_functions(attention);
  Kernel kernel = writer.finish(kAttentionTemplate, ceil_div(warps, in_group), 32 * in_group,
                                fmt::format("attention on tensor cores: {} warps", warps));
  kernel.granule = 32;
  return kernel;
}

}  // namespace

std::vector<Kernel> generate_contracts(const Program& program, const Primitive& given,
                                       const Target& target, size_t first, size_t count) {
  const Contract& original = *given.contract();
  if (original.attention) {
    return std::vector(first == 0 ? 1 : 0,
                       write_attention({program, given, 0}, *original.attention, target));
  }
  Primitive primitive = given;
  if (uses_tensor_cores(original, target) && original.depth < 8)
    primitive = with_taps_in_depth(primitive);
  if (!original.is_depthwise()) primitive = with_pixels_in_one_row(primitive);

  const int64_t pixels_in_row = pixels_in_live_row(given);
  const Contract work = typical_work(*primitive.contract(), pixels_in_row);
  const Weights weights = !program.is_constant(original.weight) ? Weights::Computed
                          : is_quantised(given)                 ? Weights::Quantised
                                                                : Weights::Constant;
  const std::vector<ContractSchedule> schedules =
      target.cpu_schedule ? cpu_schedules(work, weights, target, first + count)
                          : gpu_schedules(work, target, first + count);
  std::vector<Kernel> kernels;
  for (size_t rank = first; rank < schedules.size(); ++rank) {
    ContractWriter writer(program, primitive, pixels_in_row);
    kernels.push_back(
        std::visit([&](const auto& schedule) { return write(writer, schedule); }, schedules[rank]));
  }
  return kernels;
}

}  // namespace ocellus::opencl
