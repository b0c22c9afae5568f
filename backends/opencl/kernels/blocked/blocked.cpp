// Dense Contractions of floats or bytes on GPUs, with both operands staged in local memory:
// blocked.cl.
#include "backends/opencl/kernels/contraction/gpu_model.h"
#include "backends/opencl/kernels/contraction/words.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

int64_t count_term_quads(const Contraction& contraction) {
  return (contraction.taps() * ceil_div(contraction.depth, 4)).fixed();
}

struct BlockedSchedule {
  // One item's runs of four pixels, and vectors of four channels.
  int64_t tile_quads = 1;
  int64_t tile_vectors = 1;
  // The work-group, in items along the pixels, the channels and the reduction.
  int64_t group_quads = 1;
  int64_t group_vectors = 1;
  int64_t k_splits = 1;
  int64_t k_tile_vectors = 2;  ///< Of four terms.

  void list(const FieldVisitor& visit) {
    visit("tile_quads", tile_quads);
    visit("tile_vectors", tile_vectors);
    visit("group_quads", group_quads);
    visit("group_vectors", group_vectors);
    visit("k_splits", k_splits);
    visit("k_tile_vectors", k_tile_vectors);
  }
  int64_t group_size() const { return group_quads * group_vectors * k_splits; }
  int64_t pixels() const { return 4 * tile_quads * group_quads; }
  int64_t channels() const { return 4 * tile_vectors * group_vectors; }
  int64_t padding() const { return std::max<int64_t>(4, 32 / k_tile_vectors); }
  int64_t k_tiles(const Contraction& contraction) const {
    return ceil_div(count_term_quads(contraction), k_tile_vectors);
  }
  /// Of an item's vectors of sums: those that the splits add up at one time.
  int64_t round_sums() const {
    const int64_t sums = 4 * tile_quads * tile_vectors;
    return k_splits == 1 ? 2 * tile_vectors : sums % 8 == 0 ? 8 : 4;
  }
  int64_t local_bytes() const {
    return std::max(32 * k_tile_vectors * (pixels() + padding() + channels()),
                    k_splits > 1 ? 16 * round_sums() * group_size() : 0);
  }
  int64_t loads() const {
    return ceil_div(pixels() * k_tile_vectors, group_size()) +
           ceil_div(channels() * k_tile_vectors, group_size());
  }
  int64_t registers() const {
    return 16 * tile_quads * tile_vectors + 8 * (tile_quads + tile_vectors) + 6 * loads() + 16;
  }
  Extent groups(const Contraction& contraction) const {
    return contraction.groups * ceil_div(contraction.pixels(), pixels()) *
           ceil_div(contraction.channels, channels());
  }
};

/// A compute unit is bound by its instructions and its local memory, or by one group's waits. The
/// constants are estimates for the GPU of gpu_model.h.
double estimate_blocked_cycles(const Contraction& contraction, const BlockedSchedule& s,
                               const Target& target, const LaunchBounds& bounds) {
  // Of a warp: for one vector that it stages or reads, and for one sum of each item.
  constexpr double kInstructionsInCycle = 3.4;
  constexpr double kLoadInstructions = 14;
  constexpr double kLocalReadCycles = 2.6;
  constexpr double kLocalWriteCycles = 9;
  constexpr double kOutputCycles = 1.5;
  constexpr double kSplitOutputCycles = 2.5;
  // Of a group.
  constexpr double kLoadLatency = 500;
  constexpr double kBarrierCycles = 120;
  constexpr double kStartCycles = 1500;
  constexpr double kUnhiddenShare = 0.2;  // Of the lesser bound.
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const double warps = real(round_up(s.group_size(), target.device.groups.wave_size)) / 32;
  const double terms = real(4 * s.k_tile_vectors / s.k_splits);
  const double reads = real(s.tile_quads + s.tile_vectors);
  const double sums = real(16 * s.tile_quads * s.tile_vectors);
  const double k_tile_cycles =
      warps * std::max((terms * (sums + reads) + kLoadInstructions * real(s.loads())) /
                           kInstructionsInCycle,
                       terms * reads * kLocalReadCycles + kLocalWriteCycles * real(s.loads()));
  const double stores = warps * sums * (s.k_splits > 1 ? kSplitOutputCycles : kOutputCycles);
  const int64_t groups = ceil_div(s.groups(contraction), target.device.compute_units).fixed();
  const int64_t resident =
      bounds.resident(std::clamp<int64_t>(kUnitRegisters / (s.registers() * s.group_size()), 1, 4));
  const double k_tiles = real(s.k_tiles(contraction));
  const double busy = real(groups) * (k_tiles * k_tile_cycles + stores);
  const double latency =
      real(ceil_div(groups, resident)) *
      (k_tiles * (std::max(k_tile_cycles, kLoadLatency) + kBarrierCycles) + kStartCycles + stores);
  return std::max(busy, latency) + kUnhiddenShare * std::min(busy, latency);
}

bool takes_blocked(const Work& work) {
  const Capabilities& device = work.target.device;
  if (work.target.style != Schedule::Gpu || !is_dense(work.primitive)) return false;
  const Contraction& contraction = *work.primitive.contraction();
  // Tensor cores rank their schedules in other cycles.
  return (contraction.type() == DataType::F32 || contraction.depths_in_word() == 4) &&
         has_fixed_channels(contraction) && !is_on_tensor_cores(work) &&
         !has_expensive_input(contraction) && device.groups.max_size >= 64;
}

std::vector<Candidate> blocked_candidates(const Work& work, size_t count) {
  const Contraction contraction =
      make_layer(with_depth_in_words(with_taps_in_depth(work, 4))).typical;
  const Target& target = work.target;
  const LaunchBounds bounds = launch_bounds(work);
  const int64_t items = std::min(target.device.groups.max_size, kFullGroupSize);
  const int64_t room = bounds.local_room(target.device);
  // The mask of each load at the padding takes scalar registers, and more of them in a wide wave.
  const int64_t most_loads = target.device.groups.wave_size > kWarp ? 4 : 8;
  // Parts of a sum that cancel give exactly 0 far more often than its terms in order do. A short
  // Fourier transform of silence would then have bins whose angle is 0 / 0.
  constexpr int64_t kLongestUnsplitSum = 32;
  const int64_t most_splits = contraction.depth * contraction.taps() <= kLongestUnsplitSum ? 1 : 16;
  Ranking<BlockedSchedule> ranking;
  BlockedSchedule s;
  const auto add_groups = [&] {
    for (s.group_quads = 2; s.group_quads <= 64; s.group_quads *= 2) {
      for (s.group_vectors = 2; s.group_vectors <= 32; s.group_vectors *= 2) {
        s.k_splits = items / (s.group_quads * s.group_vectors);
        // Where a wave is wide, its items must all read one term of the k-tile.
        const bool parts_waves = target.device.groups.wave_size > kWarp &&
                                 s.group_quads * s.group_vectors < target.device.groups.wave_size;
        if (s.k_splits < 1 || s.k_splits > most_splits || parts_waves) continue;
        for (s.k_tile_vectors = std::max<int64_t>(2, s.k_splits / 2);
             s.k_tile_vectors <= 32 && s.local_bytes() <= room && s.loads() <= most_loads;
             s.k_tile_vectors *= 2)
          ranking.add(estimate_blocked_cycles(contraction, s, target, bounds), s);
      }
    }
  };
  for (s.tile_quads = 1; s.tile_quads <= 2; ++s.tile_quads) {
    // Only some devices are known to have the registers for 96 sums.
    for (s.tile_vectors = 1; s.tile_vectors <= (target.device.ptx.is_available ? 3 : 2);
         ++s.tile_vectors)
      add_groups();
  }
  // A few pixels or channels share too little.
  const bool is_narrow = contraction.pixels() < 16 || contraction.channels < 8;
  return ranking.estimated(count, is_narrow ? Preference::Reluctant : Preference::Usual);
}

/// LOAD_PACKED, which gives a k-tile's weights in the order in which they are staged.
void write_packed_weights(ContractionWriter& writer, const Contraction& contraction,
                          const BlockedSchedule& s) {
  const int64_t in_word = contraction.depths_in_word();
  const int64_t in_tap = ceil_div(contraction.depth, 4).fixed();
  // Taps that are whole k-tiles get an axis, which leaves no division for the packer.
  const int64_t outer_taps = in_tap % s.k_tile_vectors == 0 ? contraction.taps() : 1;
  const int64_t blocks = ceil_div(contraction.channels, s.channels()).fixed();
  const Shape shape = {
      contraction.groups.fixed(), blocks,       outer_taps, s.k_tiles(contraction) / outer_taps, 4,
      s.k_tile_vectors,           s.channels(), in_word};
  const Indices at = variables_for(shape);
  const Expr channel = at[1] * s.channels() + at[6];
  const Expr term = (at[2] * shape[3] + at[3]) * s.k_tile_vectors + at[5];
  const int packed =
      writer.pack_terms(shape, at[0], channel, term, at[4] * in_word + at[7], 4 * in_word);
  const Shape read = {contraction.groups.fixed(), blocks, s.k_tiles(contraction),
                      4 * s.k_tile_vectors * s.channels()};
  if (in_word > 1) {
    return writer.draft.source.define("LOAD_PACKED(group, block, k_tile, place)",
                                      fmt::format("((__global const int4*)PACKED_WEIGHTS)[((group "
                                                  "* {} + block) * {} + k_tile) * {} + place]",
                                                  read[1], read[2], read[3] / 4));
  }
  const Indices place = {variable(kGroup, read[0]), variable(kBlock, read[1]),
                         variable(kDepth, read[2]), variable(kChannel, read[3])};
  writer.functions.write_loader("load_packed", {kGroup, kBlock, kDepth, kChannel},
                                {kChannel, read[3], 4},
                                load(packed, DataType::F32, {flatten(place, read)}));
  writer.draft.source.define("LOAD_PACKED(group, block, k_tile, place)",
                             "NAME(load_packed)(TENSORS, group, block, k_tile, place)");
}

Kernel emit_blocked(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<BlockedSchedule>(parameters);
  ContractionWriter writer(work, with_taps_in_depth(work, 4));
  const Contraction contraction =
      *with_depth_in_words({.kind = writer.contraction()}).contraction();
  const VectorAxis channels{kChannel, contraction.channels, 4};
  const bool is_packed = has_constant_weights(work.program, contraction) &&
                         !find_narrow_weights(work.program, contraction);
  contraction.depths_in_word() > 1 ? write_input_words(writer, work.target, 4, 4)
                                   : writer.write_input_loader({kDepth, contraction.depth, 4});
  if (is_packed) {
    write_packed_weights(writer, contraction, s);
  } else {
    writer.write_weight_loader(channels, s.channels() / 4);
  }
  writer.write_store(channels, Epilogue::Apart);
  writer.draft.define({{"TILE_QUADS", s.tile_quads},
                       {"TILE_VECTORS", s.tile_vectors},
                       {"GROUP_QUADS", s.group_quads},
                       {"GROUP_VECTORS", s.group_vectors},
                       {"K_SPLITS", s.k_splits},
                       {"K_TILE_VECTORS", s.k_tile_vectors},
                       {"PADDING", s.padding()},
                       {"ROUND_SUMS", s.round_sums()}});
  Needs& needs = writer.draft.needs;
  needs.group_size = s.group_size();
  needs.local_bytes = s.local_bytes();
  needs.own_group = true;
  needs.awaits_inputs = is_packed && !work.primitive.live;
  return writer.finish(
      "kernels/blocked/blocked.cl", s.groups(contraction),
      fmt::format("blocked: tile {}x{} in {}x{}, split-K {}, k-tiles of {}, {} groups", s.pixels(),
                  s.channels(), 4 * s.tile_quads, 4 * s.tile_vectors, s.k_splits,
                  4 * s.k_tile_vectors, in_words(s.groups(contraction))));
}

}  // namespace

extern const Family blocked_family = {"blocked", takes_blocked, blocked_candidates, emit_blocked};

}  // namespace ocellus::opencl
