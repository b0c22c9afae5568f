// Dense Contracts that take halves, on tensor cores: tensor_cores.cl.
#include "backends/opencl/kernels/contract/writer.h"
#include "backends/opencl/kernels/tensor_cores/fragments.h"
#include "backends/opencl/schedule/ranking.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

struct TensorCoreSchedule {
  // One warp's strips of 16 pixels, and blocks of 32 channels.
  int64_t tile_strips = 1;
  int64_t tile_blocks = 1;
  // The work-group, in warps along the pixels, the channels and the reduction.
  int64_t group_strips = 1;
  int64_t group_blocks = 1;
  int64_t slices = 1;
  int64_t buffers = 1;  ///< Steps whose operands are in registers at once.

  void list(const FieldVisitor& visit) {
    visit("tile_strips", tile_strips);
    visit("tile_blocks", tile_blocks);
    visit("group_strips", group_strips);
    visit("group_blocks", group_blocks);
    visit("slices", slices);
    visit("buffers", buffers);
  }
  int64_t warps() const { return group_strips * group_blocks * slices; }
  Extent groups(const Contract& contract) const {
    return contract.groups * ceil_div(contract.pixels(), 16 * tile_strips * group_strips) *
           ceil_div(contract.channels, 32 * tile_blocks * group_blocks);
  }
  int64_t local_bytes() const { return slices > 1 ? 2048 * tile_blocks * warps() : 0; }
};

/// A tensor core's item loads 8 neighbouring depths, so a picture's few channels would leave most
/// of its terms empty. This makes the whole window the depth.
Primitive with_taps_in_depth(Primitive primitive) {
  auto& contract = std::get<Contract>(primitive.kind);
  if (contract.depth >= 8) return primitive;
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

int64_t count_registers(const TensorCoreSchedule& s) {
  return 16 * s.tile_strips * s.tile_blocks + s.buffers * (8 * s.tile_strips + 16 * s.tile_blocks) +
         6 * s.tile_strips + 24;
}

/// A multiprocessor is bound either by what its groups move and multiply, or by the time that one
/// warp waits for its loads.
double warp_cycles(const Contract& contract, const TensorCoreSchedule& s, const Target& target) {
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const double steps =
      real(ceil_div(ceil_div(contract.taps() * ceil_div(contract.depth, 8), 4), s.slices));
  const double input_cost = has_dear_input(contract) ? 14 : contract.input->op != Op::Load ? 5 : 1;
  const double products = real(12 * s.tile_strips * s.tile_blocks);
  const double near_loads = 16 * (real(s.tile_strips) * input_cost + real(s.tile_blocks));
  const double far_loads =
      real(s.slices) * (real(s.group_strips * s.tile_strips) * (contract.taps() > 1 ? 18 : 26) +
                        real(s.group_blocks * s.tile_blocks) * 52);
  const double stores = real(s.warps() * s.tile_strips * s.tile_blocks) * (s.slices > 1 ? 50 : 25);
  const int64_t groups = ceil_div(s.groups(contract), target.device.compute_units);
  const double busy =
      real(groups) *
      (steps * std::max(real(s.warps()) * std::max(products, near_loads), far_loads) + stores);

  const int64_t resident = std::clamp<int64_t>(2048 / (count_registers(s) * s.warps()), 1, 32);
  const double wait =
      s.buffers > 1 ? 500 / real(s.buffers - 1) : 500 + 40 * input_cost * real(s.tile_strips);
  const double latency =
      real(ceil_div(groups, resident)) *
      (steps * (wait + 4 * products) + 1200 + (s.slices > 1 ? real(400 * s.tile_strips) : 0));
  return std::max(busy, latency) + 0.4 * std::min(busy, latency);
}

bool takes_tensor_cores(const Work& work) {
  if (!work.target.device.has_tensor_cores || !is_dense(work.primitive)) return false;
  const Contract& contract = *work.primitive.contract();
  if (!has_fixed_channels(contract)) return false;
  // A warp would compute a dear input for 16 pixels, and a deep layer has too few such strips.
  const bool starves = has_dear_input(contract) && contract.depth > 192;
  return contract.takes_halves && !starves;
}

std::vector<Offer> offer_tensor_cores(const Work& work, size_t count) {
  const Contract contract = make_layer(with_taps_in_depth(work.primitive)).typical;
  const Target& target = work.target;
  Ranking<TensorCoreSchedule> ranking;
  const int64_t steps = ceil_div(contract.taps() * ceil_div(contract.depth, 8), 4);
  const bool is_computed = contract.input->op != Op::Load;
  TensorCoreSchedule s;
  for (s.tile_strips = 1; s.tile_strips <= (is_computed ? 1 : 4); s.tile_strips *= 2) {
    for (s.tile_blocks = 1; s.tile_blocks <= std::min<int64_t>(4, ceil_div(contract.channels, 32));
         ++s.tile_blocks) {
      for (s.slices = 1; s.slices <= std::min<int64_t>(16, width_for(steps)); s.slices *= 2) {
        const int64_t own_steps = ceil_div(steps, s.slices);
        for (s.buffers = is_computed ? 1 : 2;
             s.buffers <= (is_computed ? 1 : std::min<int64_t>(4, own_steps + 1)); ++s.buffers) {
          for (s.group_blocks = 1; s.group_blocks <= 4; s.group_blocks *= 2) {
            for (s.group_strips = 1;
                 s.warps() <= std::min<int64_t>(16, target.device.max_group_size / kWarp);
                 s.group_strips *= 2) {
              if (s.warps() >= 2 &&
                  count_registers(s) <= std::min<int64_t>(248, 2048 / s.warps()) &&
                  s.local_bytes() <= target.device.local_bytes)
                ranking.add(warp_cycles(contract, s, target), s);
            }
          }
        }
      }
    }
  }
  return ranking.offers(count);
}

/// For each block of 32 channels and step of 32 terms, the four loads of each of a warp's items.
void pack_for_warps(ContractWriter& writer) {
  const Contract& contract = writer.contract();
  const int64_t vectors = ceil_div(contract.depth, 8);
  // Taps that are whole steps get an axis, which leaves no division for the packer.
  const int64_t outer_taps = vectors % 4 == 0 ? contract.taps() : 1;
  const Shape shape = {contract.groups,
                       ceil_div(contract.channels, 32),
                       outer_taps,
                       ceil_div(contract.taps() * vectors, 4) / outer_taps,
                       4,
                       4,
                       2,
                       4,
                       8};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * 32 + at[5] * 8 + at[4] * 2 + at[6];
  const Expr term = (at[2] * shape[3] + at[3]) * 4 + at[7];
  const Expr tap = min(term / vectors, contract.taps() - 1);
  const Expr depth = term % vectors * 8 + at[8];
  writer.add_packed_weights(shape,
                            {{kGroup, at[0]},
                             {kChannel, min(channel, contract.channels - 1)},
                             {kDepth, min(depth, contract.depth - 1)},
                             {kTapRow, tap / contract.columns.taps},
                             {kTapColumn, tap % contract.columns.taps}},
                            (channel < contract.channels) & (depth < contract.depth) &
                                (term < contract.taps() * vectors));
}

Kernel emit_tensor_cores(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<TensorCoreSchedule>(parameters);
  ContractWriter writer(work.program, with_taps_in_depth(work.primitive));
  const Contract& contract = writer.contract();
  Draft& draft = writer.draft;
  need_tensor_cores(draft.needs, s.warps());
  draft.needs.local_bytes = s.local_bytes();
  draft.needs.own_group = s.slices > 1;
  writer.functions.write_half_loader("load_input", {kBatch, kRow, kColumn, kGroup, kDepth}, kDepth,
                                     contract.depth, contract.input);
  if (has_constant_weights(work.program, *work.primitive.contract())) {
    pack_for_warps(writer);
  } else {
    writer.functions.write_half_loader("load_weight",
                                       {kGroup, kChannel, kDepth, kTapRow, kTapColumn}, kDepth,
                                       contract.depth, contract.weight);
  }
  writer.write_store({kChannel, contract.channels, 8});
  draft.source.define("INPUT_VECTOR", "uint4");
  draft.define({{"INPUT_VECTORS", ceil_div(contract.depth, 8)},
                {"TILE_STRIPS", s.tile_strips},
                {"TILE_BLOCKS", s.tile_blocks},
                {"GROUP_STRIPS", s.group_strips},
                {"GROUP_BLOCKS", s.group_blocks},
                {"SLICES", s.slices},
                {"BUFFERS", s.buffers}});
  return writer.finish(
      "kernels/tensor_cores/tensor_cores.cl", s.groups(contract),
      fmt::format("tensor cores: tile {}x{}, group {}x{}, {} slices, {} buffers, {} groups",
                  16 * s.tile_strips, 32 * s.tile_blocks, s.group_strips, s.group_blocks, s.slices,
                  s.buffers, in_words(s.groups(contract))));
}

}  // namespace

extern const Family tensor_cores_family = {"tensor_cores", takes_tensor_cores, offer_tensor_cores,
                                           emit_tensor_cores};

}  // namespace ocellus::opencl
