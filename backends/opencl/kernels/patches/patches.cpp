// Convolutions of halves with a stride of 1, by wgmma on patches in local memory: patches.cl.
#include "backends/opencl/kernels/pipelined/warpgroups.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

/// Of the square of pixels that one instruction multiplies.
constexpr int64_t kSquareSide = 8;

/// Of 8 depths, in a k-tile. Deeper ones leave room for fewer groups, and are no faster.
constexpr int64_t kPatchVectors = 2;

int64_t count_k_tiles(const Contraction& layer) {
  return ceil_div(layer.depth.fixed(), 8 * kPatchVectors);
}

struct PatchSchedule {
  int64_t teams = 1;  ///< Of four warps, each below the one before.
  // One team's squares of pixels along a row, and blocks of 32 channels.
  int64_t tile_strips = 1;
  int64_t tile_blocks = 1;
  int64_t stages = 2;
  int64_t resident = 1;  ///< Groups for which a compute unit must have registers.

  void list(const FieldVisitor& visit) {
    visit("teams", teams);
    visit("tile_strips", tile_strips);
    visit("tile_blocks", tile_blocks);
    visit("stages", stages);
    visit("resident", resident);
  }
  int64_t warps() const { return kWarpgroupWarps * teams; }
  int64_t rows() const { return kSquareSide * teams; }
  int64_t columns() const { return kSquareSide * tile_strips; }
  int64_t channels() const { return 32 * tile_blocks; }
  int64_t patch_rows(const Contraction& layer) const { return layer.rows.span(rows()).fixed(); }
  int64_t patch_columns(const Contraction& layer) const {
    return layer.columns.span(columns()).fixed();
  }
  /// The vectors from one depth of a patch to the next. Neighbouring copies get different banks.
  int64_t plane(const Contraction& layer) const {
    return round_up(patch_rows(layer) * patch_columns(layer), 8) + 8 / kPatchVectors;
  }
  int64_t stage_bytes(const Contraction& layer) const {
    return 16 * kPatchVectors * (plane(layer) + layer.taps() * channels());
  }
  int64_t local_bytes(const Contraction& layer) const {
    return std::min(stages, count_k_tiles(layer)) * stage_bytes(layer);
  }
  int64_t registers(const Contraction& layer) const {
    return 16 * tile_strips * tile_blocks +
           3 * ceil_div(plane(layer) * kPatchVectors, kWarp * warps()) + 40;
  }
  Extent groups(const Contraction& layer) const {
    return layer.groups * ceil_div(layer.channels, channels()) * layer.batch *
           ceil_div(layer.rows.output, rows()) * ceil_div(layer.columns.output, columns());
  }
};

/// A compute unit is bound by its groups' products and copies, or by one group's waits. The
/// constants are fitted to measured schedules, as LayerLoad says.
double estimate_patch_cycles(const LayerLoad& load, const PatchSchedule& s, const Target& target,
                             const LaunchBounds& bounds) {
  // That keep the unit busy. Products and reads are for one tap, strip and block of one k-tile.
  constexpr double kProductCycles = 16;
  constexpr double kReadCycles = 10.4;
  constexpr double kCopiedBytesInCycle = 48;
  constexpr double kComputedVectorsInCycle = 16;
  // That one group waits.
  constexpr double kKTileLatency = 1220;
  constexpr double kSharedStartCycles = 3400;
  constexpr double kCopiesAtStart = 6.3;
  // The other models for tensor cores count about this share of the cycles that such layers take,
  // in a stage and in a launch of their own.
  constexpr double kCountedShareInStage = 0.75;
  constexpr double kCountedShare = 0.58;
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const Contraction& layer = load.contraction;
  const double blocks = real(s.tile_blocks);
  const double products = real(s.teams * s.tile_strips * layer.taps()) *
                          std::max(kProductCycles * blocks, kReadCycles * (2 + blocks));
  const double copies =
      real(s.stage_bytes(layer)) / kCopiedBytesInCycle +
      (load.input_cost - 1) * real(kPatchVectors * s.plane(layer)) / kComputedVectorsInCycle;
  const int64_t groups = ceil_div(s.groups(layer), target.device.compute_units).fixed();
  const double k_tiles = real(count_k_tiles(layer));
  const double busy =
      real(groups) * (k_tiles * std::max(products, copies) +
                      load.busy_epilogue_cycles(real(s.rows() * s.columns() * s.channels())));
  const double latency =
      real(ceil_div(groups, s.resident)) *
      (k_tiles * kKTileLatency + (bounds.shares_caches ? kSharedStartCycles : 0) +
       kCopiesAtStart * copies + load.item_epilogue_cycles(real(16 * s.tile_strips) * blocks));
  return (bounds.fixes_group() ? kCountedShareInStage : kCountedShare) * std::hypot(busy, latency);
}

bool takes_patches(const Work& work) {
  // Under this limit some schedule fits any launch.
  constexpr int64_t kLargestLeastStage = 60 << 10;
  if (!suits_tensor_cores(work) || work.target.device.ptx.warpgroup_local_bytes == 0) return false;
  const Contraction& layer = *work.primitive.contraction();
  return !multiplies_bytes(layer) && layer.taps() > 1 && layer.rows.stride == 1 &&
         layer.columns.stride == 1 && layer.depth >= 8 && !layer.padding && !work.primitive.live &&
         has_constant_weights(work.program, layer) && !has_expensive_input(layer) &&
         PatchSchedule{.teams = 2}.stage_bytes(layer) <= kLargestLeastStage;
}

std::vector<Candidate> patch_candidates(const Work& work, size_t count) {
  const LayerLoad load = load_of(work);
  const Contraction& layer = load.contraction;
  const Capabilities& device = work.target.device;
  const LaunchBounds bounds = launch_bounds(work);
  const int64_t room = warpgroup_room(device, bounds);
  Ranking<PatchSchedule> ranking;
  const auto add_stages = [&](PatchSchedule s) {
    for (s.stages = 3; s.stages >= 2; --s.stages) {
      s.resident = bounds.resident(count_resident(
          device.ptx.warpgroup_local_bytes, s.local_bytes(layer), s.warps(), s.registers(layer)));
      if (s.resident > 0 && s.local_bytes(layer) <= room)
        ranking.add(estimate_patch_cycles(load, s, work.target, bounds), s);
    }
  };
  PatchSchedule s;
  for (s.teams = 1; s.teams <= 4 && kWarp * s.warps() <= device.groups.max_size; s.teams *= 2) {
    if (bounds.fixes_group() && kWarp * s.warps() != bounds.group_size) continue;
    for (s.tile_strips = 1; s.tile_strips <= 4; s.tile_strips *= 2) {
      for (s.tile_blocks = 1; s.tile_strips * s.tile_blocks <= 8; ++s.tile_blocks) {
        if (s.channels() - 32 < layer.channels) add_stages(s);
      }
    }
  }
  return ranking.estimated(count);
}

/// For each tile of channels and each k-tile, as a stage holds them. The channels of a block are in
/// the order that fragments.cl deals them.
void pack_for_patches(ContractionWriter& writer, const PatchSchedule& s) {
  const Contraction& layer = writer.contraction();
  const int64_t tiles = ceil_div(layer.channels.fixed(), s.channels());
  const Shape shape = {layer.groups.fixed(),
                       tiles,
                       count_k_tiles(layer),
                       layer.rows.taps,
                       layer.columns.taps,
                       kPatchVectors,
                       s.tile_blocks,
                       4,
                       4,
                       2,
                       8};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * s.channels() + at[6] * 32 + at[8] * 8 + at[7] * 2 + at[9];
  const Expr depth = (at[2] * kPatchVectors + at[5]) * 8 + at[10];
  writer.add_packed_weights(shape,
                            {{kGroup, at[0]},
                             {kChannel, min(channel, layer.channels - 1)},
                             {kDepth, min(depth, layer.depth - 1)},
                             {kTapRow, at[3]},
                             {kTapColumn, at[4]}},
                            (channel < layer.channels) & (depth < layer.depth));
}

Kernel emit_patches(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<PatchSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction& layer = writer.contraction();
  Needs& needs = writer.draft.needs;
  need_tensor_cores(needs, s.warps());
  needs.add_helper("kernels/pipelined/copies.cl");
  need_warpgroups(needs, s.warps(), s.resident);
  needs.local_bytes = s.local_bytes(layer);
  needs.own_group = true;
  needs.awaits_inputs = true;
  const bool is_stored = write_input_and_store(writer);
  write_warpgroup_product(writer.draft.source, layer, s.tile_blocks);
  pack_for_patches(writer, s);
  writer.draft.define({{"HAS_STORED_INPUT", is_stored},
                       {"TEAMS", s.teams},
                       {"TILE_STRIPS", s.tile_strips},
                       {"TILE_BLOCKS", s.tile_blocks},
                       {"K_VECTORS", kPatchVectors},
                       {"STAGES", s.stages},
                       {"PATCH_ROWS", s.patch_rows(layer)},
                       {"PATCH_COLUMNS", s.patch_columns(layer)},
                       {"PLANE", s.plane(layer)}});
  return writer.finish(
      "kernels/patches/patches.cl", s.groups(layer),
      fmt::format("patches: {}x{} pixels by {} channels, {} stages, {} groups", s.rows(),
                  s.columns(), s.channels(), s.stages, in_words(s.groups(layer))));
}

}  // namespace

extern const Family patches_family = {"patches", takes_patches, patch_candidates, emit_patches};

}  // namespace ocellus::opencl
