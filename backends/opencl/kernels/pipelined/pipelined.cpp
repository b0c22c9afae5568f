// Large dense Contractions that take halves or bytes, on tensor cores through local memory:
// pipelined.cl.
#include "backends/opencl/kernels/pipelined/warpgroups.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct PipelinedSchedule {
  int64_t warpgroups = 0;  ///< 1 if a team is four warps, and 0 if it is one.
  // One team's strips of pixels, and blocks of 32 channels.
  int64_t tile_strips = 1;
  int64_t tile_blocks = 1;
  // The work-group, in teams along the pixels and the channels.
  int64_t group_strips = 1;
  int64_t group_blocks = 1;
  int64_t stages = 2;
  int64_t resident = 1;  ///< Groups for which a compute unit must have registers.
  int64_t rounds = 1;    ///< Tiles that a group takes in turn.

  void list(const FieldVisitor& visit) {
    visit("warpgroups", warpgroups);
    visit("tile_strips", tile_strips);
    visit("tile_blocks", tile_blocks);
    visit("group_strips", group_strips);
    visit("group_blocks", group_blocks);
    visit("stages", stages);
    visit("resident", resident);
    visit("rounds", rounds);
  }
  int64_t team_warps() const { return warpgroups != 0 ? kWarpgroupWarps : 1; }
  int64_t warps() const { return group_strips * group_blocks * team_warps(); }
  int64_t row_vectors() const { return warpgroups != 0 ? 8 : 4; }
  int64_t pixels() const { return 16 * team_warps() * tile_strips * group_strips; }
  int64_t channels() const { return 32 * tile_blocks * group_blocks; }
  int64_t stage_bytes() const { return 16 * row_vectors() * (pixels() + channels()); }
  int64_t k_tiles(const Contraction& contraction) const {
    return ceil_div(count_term_vectors(contraction), row_vectors());
  }
  int64_t local_bytes(const Contraction& contraction) const {
    return std::min(stages, k_tiles(contraction)) * stage_bytes();
  }
  int64_t registers() const {
    return 16 * tile_strips * tile_blocks + (warpgroups != 0 ? 0 : 8 * tile_strips + 16) +
           3 * ceil_div(pixels() * row_vectors(), kWarp * warps()) + 2 * tile_blocks + 26;
  }
  Extent groups(const Contraction& contraction) const {
    return contraction.groups * ceil_div(contraction.pixels(), pixels() * rounds) *
           ceil_div(contraction.channels, channels());
  }
};

/// A compute unit is bound by its groups' products and copies, or by one group's waits. The
/// constants are fitted to measured schedules, as LayerLoad says.
double estimate_pipelined_cycles(const LayerLoad& layer, const PipelinedSchedule& s,
                                 const Target& target, const LaunchBounds& bounds) {
  // That keep the unit busy. Products and reads are for one strip and block of one k-tile.
  constexpr double kWarpProductCycles = 24;
  constexpr double kWarpgroupProductCycles = 35;
  constexpr double kWarpgroupReadCycles = 27;
  constexpr double kCopiedBytesInCycle = 86;
  constexpr double kComputedVectorsInCycle = 16;
  constexpr double kScaleLoadShare = 0.3;  // Of the epilogue.
  constexpr double kGroupCycles = 25;
  // That one group waits.
  constexpr double kBarrierCycles = 310;
  constexpr double kOverlappedBarrierCycles = 160;
  constexpr double kCopyLatency = 650;
  constexpr double kStartCycles = 920;
  constexpr double kSharedStartCycles = 3400;
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const Contraction& contraction = layer.contraction;
  const double k_tiles = real(s.k_tiles(contraction));
  const double blocks = real(s.tile_blocks);
  // A narrow product of a warpgroup waits for local memory.
  const double products = real(s.group_strips * s.group_blocks * s.tile_strips) *
                          (s.warpgroups != 0 ? std::max(kWarpgroupProductCycles * blocks,
                                                        kWarpgroupReadCycles * (2 + blocks))
                                             : kWarpProductCycles * blocks);
  const double copies =
      real(s.stage_bytes()) / kCopiedBytesInCycle +
      (layer.input_cost - 1) * real(s.pixels() * s.row_vectors()) / kComputedVectorsInCycle;
  const int64_t groups = ceil_div(s.groups(contraction), target.device.compute_units).fixed();
  const double summing = k_tiles * std::max(products, copies);
  // An item loads its channels' scales once for all its pixels.
  const double scales = multiplies_bytes(contraction) ? kScaleLoadShare / real(s.tile_strips) : 0;
  const double storing = layer.busy_epilogue_cycles(real(s.pixels() * s.channels())) * (1 + scales);
  // A shallow layer's epilogue for bytes is mostly arithmetic, which hides the other groups'
  // copies.
  const bool is_shallow = multiplies_bytes(contraction) && s.warpgroups != 0 && k_tiles <= 2;
  const double hidden =
      is_shallow ? std::min(summing, storing) * (1 - 1 / real(std::min(groups, s.resident))) : 0;
  const double busy = real(groups) * (summing + kGroupCycles + storing - hidden);

  const bool overlaps = s.warpgroups != 0 && s.stages > 3;
  const double k_tile_cycles =
      std::max(products + (overlaps ? kOverlappedBarrierCycles : kBarrierCycles),
               (kCopyLatency + copies) / real(s.stages - (overlaps ? 2 : 1)));
  // Its stages take the room of the cache, on which the next kernels in a shared launch depend.
  const double latency =
      real(ceil_div(groups, s.resident)) *
      (k_tiles * k_tile_cycles + (bounds.shares_caches ? kSharedStartCycles : kStartCycles) +
       layer.item_epilogue_cycles(real(16 * s.tile_strips) * blocks));
  return std::hypot(busy, latency);
}

/// Whether it is a product of two tensors, whose second lies in memory as vectors of halves.
bool has_stored_weights(const Work& work) {
  const Contraction& contraction = *work.primitive.contraction();
  KernelTensors tensors(work.program, work.primitive.output);
  return contraction.taps() == 1 && !multiplies_bytes(contraction) &&
         find_stored_vector(tensors, tensors.address(contraction.weight),
                            {kDepth, contraction.depth, 8});
}

bool takes_pipelined(const Work& work) {
  if (!suits_tensor_cores(work) || work.target.device.ptx.generation < kPtxWithCopies) return false;
  const Contraction& contraction = *work.primitive.contraction();
  return (has_constant_weights(work.program, contraction) || has_stored_weights(work)) &&
         !has_expensive_input(contraction);
}

bool takes_warpgroups(const Work& work) {
  return work.target.device.ptx.warpgroup_local_bytes > 0 && takes_pipelined(work);
}

/// Where a group's stages hold all its weights it keeps them for several tiles, so that all groups
/// run at once. That must not give any of them more tiles than the units would take in turn.
int64_t choose_rounds(const Contraction& contraction, const PipelinedSchedule& s,
                      const Capabilities& device) {
  if (s.k_tiles(contraction) > s.stages) return 1;
  const int64_t places = device.compute_units * s.resident;
  const int64_t across =
      (contraction.groups * ceil_div(contraction.channels, s.channels())).fixed();
  const int64_t tiles = ceil_div(contraction.pixels(), s.pixels()).fixed();
  const int64_t rounds = ceil_div(tiles * across, places);
  return ceil_div(tiles, rounds) * across <= places ? rounds : 1;
}

/// Adds the tile with each count of stages that lets another number of groups run at once.
void add_stages(Ranking<PipelinedSchedule>& ranking, const LayerLoad& layer, PipelinedSchedule s,
                const Work& work, const LaunchBounds& bounds) {
  const Capabilities& device = work.target.device;
  const Contraction& contraction = layer.contraction;
  const int64_t room = (s.warpgroups != 0 ? device.ptx.warpgroup_local_bytes
                                          : device.memory.local_bytes - kEntryLocalBytes) -
                       bounds.reserved_local_bytes;
  const int64_t unit_bytes =
      std::max(device.ptx.warpgroup_local_bytes, 2 * device.memory.local_bytes);
  for (const int64_t stages : {2, 3, 4, 6}) {
    s.stages = stages;
    const int64_t bytes = s.local_bytes(contraction);
    if (bytes > std::min(room, bounds.most_local_bytes) || stages > s.k_tiles(contraction) + 1)
      break;
    s.resident = count_resident(unit_bytes, bytes, s.warps(), s.registers());
    if (s.resident == 0) break;
    s.resident = bounds.resident(s.resident);
    s.rounds = 1;
    const double cycles = estimate_pipelined_cycles(layer, s, work.target, bounds);
    // Fewer pixels than it was chosen for would leave too few groups.
    if (!bounds.fixes_group() && is_fixed(work.primitive.extents) && !work.primitive.live)
      s.rounds = choose_rounds(contraction, s, device);
    ranking.add(cycles, s);
  }
}

template <bool kHasWarpgroups>
std::vector<Candidate> pipelined_candidates(const Work& work, size_t count) {
  const LayerLoad layer = load_of(work);
  const Capabilities& device = work.target.device;
  const LaunchBounds bounds = launch_bounds(work);
  const int64_t blocks = ceil_div(layer.contraction.channels, 32).fixed();
  Ranking<PipelinedSchedule> ranking;
  PipelinedSchedule s{.warpgroups = kHasWarpgroups ? 1 : 0};
  const int64_t most_warps =
      std::min<int64_t>(s.warpgroups != 0 ? 16 : 8, device.groups.max_size / kWarp);
  for (s.tile_strips = 1; s.tile_strips <= (s.warpgroups != 0 ? 2 : 4); s.tile_strips *= 2) {
    for (const int64_t tile_blocks : {1, 2, 3, 4, 5, 6, 8}) {
      s.tile_blocks = tile_blocks;
      if (tile_blocks > blocks || s.tile_strips * tile_blocks > 8) break;
      for (s.group_blocks = 1; s.group_blocks <= 4 && (s.group_blocks - 1) * tile_blocks < blocks;
           s.group_blocks *= 2) {
        for (s.group_strips = 1; s.warps() <= most_warps; ++s.group_strips) {
          if (bounds.fixes_group() ? kWarp * s.warps() == bounds.group_size : s.warps() % 4 == 0)
            add_stages(ranking, layer, s, work, bounds);
        }
      }
    }
  }
  return ranking.estimated(count);
}

Kernel emit_pipelined(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<PipelinedSchedule>(parameters);
  ContractionWriter writer(work, in_vectors(work));
  const Contraction& contraction = writer.contraction();
  Draft& draft = writer.draft;
  Needs& needs = draft.needs;
  need_tensor_cores(needs, s.warps());
  needs.add_helper("kernels/pipelined/copies.cl");
  needs.local_bytes = s.local_bytes(contraction);
  needs.own_group = true;
  const bool packs_weights = has_constant_weights(work.program, contraction);
  needs.awaits_inputs = packs_weights && !work.primitive.live;
  // An item stores 16 bytes at once, so that four fill half a line of the cache.
  const bool stores_bytes = is_byte(work.program.tensors[work.primitive.output].type);
  const int64_t vector_blocks =
      multiplies_bytes(contraction) && stores_bytes && s.tile_blocks % 2 == 0 ? 2 : 1;
  const bool is_stored = write_input_and_store(writer, vector_blocks);
  if (s.warpgroups != 0) {
    need_warpgroups(needs, s.warps(), s.resident);
    write_warpgroup_product(draft.source, contraction, s.tile_blocks);
  }
  if (packs_weights) {
    pack_in_k_tiles(writer, s.row_vectors(), vector_blocks);
  } else {
    write_narrow_weights(writer);
  }
  draft.define({{"WARPGROUPS", s.warpgroups},
                {"ROW_VECTORS", s.row_vectors()},
                {"VECTOR_BLOCKS", vector_blocks},
                {"HAS_STORED_INPUT", is_stored},
                {"CACHES_INPUT",
                 contraction.taps() > 1 && contraction.depth <= 8 * depths_in_vector(contraction)},
                {"SHARES_SCALES", multiplies_bytes(contraction)},
                {"TILE_STRIPS", s.tile_strips},
                {"TILE_BLOCKS", s.tile_blocks},
                {"GROUP_STRIPS", s.group_strips},
                {"GROUP_BLOCKS", s.group_blocks},
                {"ROUNDS", s.rounds},
                {"STAGES", s.stages}});
  return writer.finish("kernels/pipelined/pipelined.cl", s.groups(contraction),
                       fmt::format("pipelined: tile {}x{} in {}x{} {}, {} stages, {} groups{}",
                                   s.pixels(), s.channels(), s.group_strips, s.group_blocks,
                                   s.warpgroups != 0 ? "warpgroups" : "warps", s.stages,
                                   in_words(s.groups(contraction)),
                                   s.rounds > 1 ? fmt::format(" of {} rounds", s.rounds) : ""));
}

}  // namespace

extern const Family pipelined_family = {"pipelined", takes_pipelined, pipelined_candidates<false>,
                                        emit_pipelined};
extern const Family warpgroups_family = {"warpgroups", takes_warpgroups, pipelined_candidates<true>,
                                         emit_pipelined};

}  // namespace ocellus::opencl
