// Dense Contractions that take halves or bytes, on tensor cores: tensor_cores.cl.
#include "backends/opencl/kernels/contraction/gpu_model.h"
#include "backends/opencl/kernels/tensor_cores/fragments.h"
#include "backends/opencl/kernels/tensor_cores/operands.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct TensorCoreSchedule {
  // One warp's strips of 16 pixels, and blocks of 32 channels.
  int64_t tile_strips = 1;
  int64_t tile_blocks = 1;
  // The work-group, in warps along the pixels, the channels and the reduction.
  int64_t group_strips = 1;
  int64_t group_blocks = 1;
  int64_t k_splits = 1;
  int64_t buffers = 1;  ///< K-tiles whose operands are in registers at once.

  void list(const FieldVisitor& visit) {
    visit("tile_strips", tile_strips);
    visit("tile_blocks", tile_blocks);
    visit("group_strips", group_strips);
    visit("group_blocks", group_blocks);
    visit("k_splits", k_splits);
    visit("buffers", buffers);
  }
  int64_t warps() const { return group_strips * group_blocks * k_splits; }
  Extent groups(const Contraction& contraction) const {
    return contraction.groups * ceil_div(contraction.pixels(), 16 * tile_strips * group_strips) *
           ceil_div(contraction.channels, 32 * tile_blocks * group_blocks);
  }
  int64_t local_bytes() const { return k_splits > 1 ? 2048 * tile_blocks * warps() : 0; }
};

int64_t count_registers(const TensorCoreSchedule& s) {
  return 16 * s.tile_strips * s.tile_blocks + s.buffers * (8 * s.tile_strips + 16 * s.tile_blocks) +
         6 * s.tile_strips + 24;
}

/// A multiprocessor is bound either by what its groups move and multiply, or by the time that one
/// warp waits for its loads. The constants are fitted to measured schedules, as LayerLoad says.
double warp_cycles(const LayerLoad& layer, const TensorCoreSchedule& s, const Target& target,
                   const LaunchBounds& bounds) {
  // That keep the unit busy. Most are for one strip or block of one k-tile.
  constexpr double kProductCycles = 9;
  constexpr double kNearLoadCycles = 11;
  constexpr double kFarInputCycles = 22;
  constexpr double kFarWindowCycles = 14;  // An input that several taps share.
  constexpr double kFarWeightCycles = 20;
  constexpr double kSplitSumCycles = 36;
  constexpr double kGroupCycles = 20;
  constexpr double kByteBusyFactor = 2;
  // That one warp waits.
  constexpr double kStartCycles = 340;
  constexpr double kColdCodeCycles = 70;
  constexpr double kLoadLatency = 410;
  constexpr double kUnbufferedInputCycles = 40;
  constexpr double kProductLatencyFactor = 4.8;
  constexpr double kSplitSumLatency = 320;
  const Contraction& contraction = layer.contraction;
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const double k_tiles = real(ceil_div(ceil_div(count_term_vectors(contraction), 4), s.k_splits));
  const double input_cost = layer.input_cost;
  const double strips = real(s.tile_strips);
  const double blocks = real(s.tile_blocks);
  const double products = kProductCycles * strips * blocks;
  const double near_loads = kNearLoadCycles * (strips * input_cost + blocks);
  const double far_loads =
      real(s.k_splits) * (real(s.group_strips) * strips *
                              (contraction.taps() > 1 ? kFarWindowCycles : kFarInputCycles) +
                          real(s.group_blocks) * blocks * kFarWeightCycles);
  const double stores =
      layer.busy_epilogue_cycles(512 * strips * blocks * real(s.group_strips * s.group_blocks)) +
      (s.k_splits > 1 ? kSplitSumCycles * real(s.warps()) * strips * blocks : 0);
  const int64_t groups = ceil_div(s.groups(contraction), target.device.compute_units).fixed();
  const double busy =
      real(groups) *
      (k_tiles * std::max(real(s.warps()) * std::max(products, near_loads), far_loads) + stores +
       kGroupCycles);

  const int64_t resident = bounds.resident(
      std::clamp<int64_t>(kUnitWarpRegisters / (count_registers(s) * s.warps()), 1, kUnitGroups));
  const double wait = s.buffers > 1 ? kLoadLatency / real(s.buffers - 1)
                                    : kLoadLatency + kUnbufferedInputCycles * input_cost * strips;
  // A kernel that shares the caches finds none of its instructions cached, and each buffer adds to
  // them.
  const double start =
      kStartCycles +
      (bounds.shares_caches ? kColdCodeCycles * real(s.buffers) * (strips + blocks) : 0);
  const double end =
      layer.item_epilogue_cycles(8 * strips * real(ceil_div(2 * s.tile_blocks, s.k_splits))) +
      (s.k_splits > 1 ? kSplitSumLatency * strips : 0);
  const double latency = real(ceil_div(groups, resident)) *
                         (start + k_tiles * (wait + kProductLatencyFactor * products) + end);
  // The constants are those of halves. Bytes measure about twice that where a unit is kept busy.
  return std::hypot(busy * (multiplies_bytes(contraction) ? kByteBusyFactor : 1), latency);
}

bool takes_tensor_cores(const Work& work) {
  if (!suits_tensor_cores(work)) return false;
  const Contraction& contraction = *work.primitive.contraction();
  // A warp would compute an expensive input for 16 pixels, and a deep layer has too few such
  // strips.
  constexpr int64_t kDeepestExpensiveInput = 192;
  return !has_expensive_input(contraction) || contraction.depth <= kDeepestExpensiveInput;
}

/// Adds the tile with each work-group that the device has room for.
void add_groups(Ranking<TensorCoreSchedule>& ranking, const LayerLoad& layer, TensorCoreSchedule s,
                const Target& target, const LaunchBounds& bounds) {
  const int64_t most_warps = std::min<int64_t>(8, target.device.groups.max_size / kWarp);
  const int64_t room = bounds.local_room(target.device);
  for (s.group_blocks = 1; s.group_blocks <= 8; s.group_blocks *= 2) {
    for (s.group_strips = 1; s.warps() <= most_warps; s.group_strips *= 2) {
      const bool has_right_size =
          bounds.fixes_group() ? kWarp * s.warps() == bounds.group_size : s.warps() >= 2;
      if (has_right_size &&
          count_registers(s) <= std::min<int64_t>(232, kUnitWarpRegisters / s.warps()) &&
          s.local_bytes() <= room)
        ranking.add(warp_cycles(layer, s, target, bounds), s);
    }
  }
}

std::vector<Candidate> tensor_cores_candidates(const Work& work, size_t count) {
  const LayerLoad layer = load_of(work);
  const LaunchBounds bounds = launch_bounds(work);
  const int64_t k_tiles = ceil_div(count_term_vectors(layer.contraction), 4);
  const int64_t blocks = std::min<int64_t>(4, ceil_div(layer.contraction.channels, 32).fixed());
  // The code of a computed input would be repeated for each strip and buffer.
  const bool is_computed = layer.input_cost > LayerLoad::kConvertedInputCost;
  Ranking<TensorCoreSchedule> ranking;
  TensorCoreSchedule s;
  for (s.tile_strips = 1; s.tile_strips <= (is_computed ? 1 : 4); s.tile_strips *= 2) {
    for (s.tile_blocks = 1; s.tile_blocks <= blocks; ++s.tile_blocks) {
      for (s.k_splits = 1; s.k_splits <= std::min<int64_t>(16, width_for(k_tiles));
           s.k_splits *= 2) {
        const int64_t most_buffers = is_computed
                                         ? 1
                                         : std::min<int64_t>(bounds.fixes_group() ? 6 : 4,
                                                             ceil_div(k_tiles, s.k_splits) + 1);
        for (s.buffers = std::min<int64_t>(2, most_buffers); s.buffers <= most_buffers; ++s.buffers)
          add_groups(ranking, layer, s, work.target, bounds);
      }
    }
  }
  return ranking.estimated(count);
}

Kernel emit_tensor_cores(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<TensorCoreSchedule>(parameters);
  ContractionWriter writer(work, in_vectors(work));
  const Contraction& contraction = writer.contraction();
  Draft& draft = writer.draft;
  need_tensor_cores(draft.needs, s.warps());
  draft.needs.local_bytes = s.local_bytes();
  draft.needs.own_group = s.k_splits > 1;
  write_input_and_store(writer);
  if (has_constant_weights(work.program, contraction)) {
    pack_in_k_tiles(writer, 4);
    draft.needs.awaits_inputs = !work.primitive.live;
  } else {
    write_narrow_weights(writer);
  }
  draft.define({{"TILE_STRIPS", s.tile_strips},
                {"TILE_BLOCKS", s.tile_blocks},
                {"GROUP_STRIPS", s.group_strips},
                {"GROUP_BLOCKS", s.group_blocks},
                {"K_SPLITS", s.k_splits},
                {"BUFFERS", s.buffers}});
  return writer.finish(
      "kernels/tensor_cores/tensor_cores.cl", s.groups(contraction),
      fmt::format("tensor cores: tile {}x{}, group {}x{}, split-K {}, {} buffers, {} groups",
                  16 * s.tile_strips, 32 * s.tile_blocks, s.group_strips, s.group_blocks,
                  s.k_splits, s.buffers, in_words(s.groups(contraction))));
}

}  // namespace

extern const Family tensor_cores_family = {"tensor_cores", takes_tensor_cores,
                                           tensor_cores_candidates, emit_tensor_cores};

}  // namespace ocellus::opencl
