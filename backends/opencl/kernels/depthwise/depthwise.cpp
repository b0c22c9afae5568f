// Depthwise Contractions on every device: depthwise.cl.
#include "backends/opencl/kernels/contraction/gpu_model.h"
#include "backends/opencl/kernels/contraction/writer.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct DepthwiseSchedule {
  int64_t width = 1;  ///< Groups in a vector.
  int64_t tile_columns = 1;
  // One item's share.
  int64_t item_rows = 1;
  int64_t item_tiles = 1;
  int64_t item_vectors = 1;
  int64_t group_size = 1;
  int64_t unrolls_rows = 0;  ///< 1 to have the loads of all a window's rows under way at once.
  int64_t run_vectors = 0;   ///< If not 0, items go down the rows after this many vectors.

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("tile_columns", tile_columns);
    visit("item_rows", item_rows);
    visit("item_tiles", item_tiles);
    visit("item_vectors", item_vectors);
    visit("group_size", group_size);
    visit("unrolls_rows", unrolls_rows);
    visit("run_vectors", run_vectors);
  }
  Extent items(const Contraction& contraction) const {
    return contraction.batch * ceil_div(contraction.rows.output, item_rows) *
           ceil_div(contraction.columns.output, tile_columns * item_tiles) *
           ceil_div(contraction.groups, width * item_vectors);
  }
};

void add_cpu_depthwise(Ranking<DepthwiseSchedule>& ranking, const Contraction& contraction,
                       const Target& target) {
  const int64_t columns = contraction.columns.output.fixed();
  DepthwiseSchedule s{
      .width = std::min(target.device.floats.vector_width, width_for(contraction.groups.fixed()))};
  s.item_vectors = ceil_div(contraction.groups, s.width).fixed();
  for (const int64_t items_in_unit : {8, 2}) {
    for (const int64_t widest : {8, 4, 12}) {
      s.tile_columns = ceil_div(columns, ceil_div(columns, widest));
      s.item_tiles = ceil_div(columns, s.tile_columns);
      s.item_rows = std::min<int64_t>(ceil_div(contraction.rows.output * contraction.batch,
                                               items_in_unit * target.device.compute_units)
                                          .fixed(),
                                      contraction.rows.output.fixed());
      ranking.add(0, s);
    }
  }
}

/// A compute unit is bound by its instructions, or by the time that one item waits for its loads.
/// The constants are fitted to measured schedules on the GPU of gpu_model.h.
double estimate_gpu_cycles(const Contraction& contraction, const DepthwiseSchedule& s,
                           const Target& target, const LaunchBounds& bounds) {
  constexpr int64_t kOutputInstructions = 12;
  constexpr int64_t kItemInstructions = 60;
  // Registers: the rows that an unrolled window holds at once, and the share of values that live.
  constexpr double kUnrolledBaseRows = 0.4;
  constexpr double kUnrolledRowShare = 0.6;
  constexpr double kLiveShare = 0.7;
  constexpr double kItemRegisters = 16;
  constexpr double kUnrolledWaits = 2;
  constexpr double kUnrolledWaitsInTap = 0.16;
  constexpr double kWaitCycles = 180;
  constexpr double kInstructionLatency = 1.9;
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const Window& columns = contraction.columns;
  const int64_t inputs = columns.dilation == 1 ? columns.span(s.tile_columns).present()
                                               : columns.taps * s.tile_columns;
  const int64_t loads = contraction.rows.taps * (inputs + columns.taps);
  const double instructions =
      real(s.width * s.tile_columns * (contraction.taps() + kOutputInstructions) +
           loads * (1 + 2 * s.width) + kItemInstructions);
  const int64_t items = ceil_div(s.items(contraction), target.device.compute_units).fixed();
  const double rows_loaded =
      s.unrolls_rows != 0 ? kUnrolledBaseRows + kUnrolledRowShare * real(contraction.rows.taps) : 1;
  const double registers = kLiveShare * real(s.width) *
                               (real(s.tile_columns) + real(inputs + columns.taps) * rows_loaded) +
                           kItemRegisters;
  const double rounds =
      bounds.fixes_group()
          ? real(ceil_div(items, bounds.group_size * bounds.most_resident_groups))
          : std::max(real(items) / std::min(kUnitRegisters / registers, real(kUnitItems)), 1.);
  // Unrolled rows wait once for their loads, but also for their instructions.
  const double waits = s.unrolls_rows != 0
                           ? kUnrolledWaits + kUnrolledWaitsInTap * real(contraction.taps())
                           : real(1 + contraction.rows.taps);
  return std::hypot(real(ceil_div(items, kUnitLanes)) * instructions,
                    rounds * (kWaitCycles * waits + kInstructionLatency * instructions));
}

/// The shortest run that divides the vectors, and fills a line of the cache.
int64_t choose_run(const Contraction& contraction, int64_t width) {
  // On the GPU of gpu_model.h, 32 and 16 are slower.
  constexpr int64_t kLeastChannelsInRun = 64;
  const int64_t vectors = ceil_div(contraction.groups.fixed(), width);
  int64_t run = std::min(kLeastChannelsInRun / width, vectors);
  while (vectors % run != 0) ++run;
  return run;
}

void add_gpu_depthwise(Ranking<DepthwiseSchedule>& ranking, const Contraction& contraction,
                       const Work& work) {
  const Target& target = work.target;
  const int64_t narrowest = std::min<int64_t>(4, width_for(contraction.groups.fixed()));
  const LaunchBounds bounds = launch_bounds(work);
  // A mobile GPU has few registers for an item.
  const bool is_mobile = target.style == Schedule::Mobile;
  DepthwiseSchedule s{.group_size = std::min<int64_t>(target.device.groups.max_size, 128)};
  for (s.width = narrowest; s.width <= std::min<int64_t>(8, width_for(contraction.groups.fixed()));
       s.width *= 2) {
    s.run_vectors = is_mobile ? 0 : choose_run(contraction, s.width);
    for (const int64_t columns : {1, 2, 3, 4, 7, 8}) {
      s.tile_columns = columns;
      if (columns > contraction.columns.output || s.width * columns > 32) continue;
      if (is_mobile && (s.width > 4 || (columns > 1 && contraction.columns.span(columns) > 5)))
        continue;
      const bool may_unroll = !is_mobile && s.width * columns * contraction.taps() <= 400;
      for (s.unrolls_rows = 0; s.unrolls_rows <= (may_unroll ? 1 : 0); ++s.unrolls_rows)
        ranking.add(estimate_gpu_cycles(contraction, s, target, bounds), s);
    }
  }
}

bool takes_depthwise(const Work& work) {
  return work.primitive.contraction() != nullptr && work.primitive.contraction()->is_depthwise();
}

std::vector<Candidate> depthwise_candidates(const Work& work, size_t count) {
  Ranking<DepthwiseSchedule> ranking;
  const Contraction contraction = make_layer(work.primitive).typical;
  if (work.target.has_cpu_style()) {
    add_cpu_depthwise(ranking, contraction, work.target);
    return ranking.ordered(count);
  }
  add_gpu_depthwise(ranking, contraction, work);
  return ranking.estimated(count);
}

Kernel emit_depthwise(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<DepthwiseSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction& contraction = writer.contraction();
  const VectorAxis groups{kGroup, contraction.groups, s.width};
  writer.write_functions(groups, groups, groups.vectors().fixed(), WeightOrder::TapsThenDepth,
                         s.group_size > 1 && work.target.style != Schedule::Mobile
                             ? Epilogue::Apart
                             : Epilogue::InStore);
  writer.draft.define({{"TILE_COLUMNS", s.tile_columns},
                       {"ITEM_ROWS", s.item_rows},
                       {"ITEM_TILES", s.item_tiles},
                       {"ITEM_VECTORS", s.item_vectors},
                       {"HAS_FIXED_COLUMNS", contraction.columns.input.is_fixed()},
                       {"IS_WHOLE", contraction.is_exact},
                       {"UNROLLS_ROWS", s.unrolls_rows},
                       {"RUN_VECTORS", s.run_vectors},
                       {"ITEMS", s.items(contraction)}});
  writer.draft.needs.group_size = s.group_size;
  return writer.finish("kernels/depthwise/depthwise.cl",
                       ceil_div(s.items(contraction), s.group_size),
                       fmt::format("depthwise: tile {}x{}, {} items", s.tile_columns, s.width,
                                   in_words(s.items(contraction))));
}

}  // namespace

extern const Family depthwise_family = {"depthwise", takes_depthwise, depthwise_candidates,
                                        emit_depthwise};

}  // namespace ocellus::opencl
