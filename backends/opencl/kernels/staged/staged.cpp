// Dense Contractions on CPUs: staged.cl.
#include "backends/opencl/kernels/contraction/cpu_model.h"
#include "backends/opencl/kernels/contraction/words.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

constexpr int64_t kNearestWeightBytes = 24 << 10;
constexpr size_t kRankedTiles = 4;
/// Neighbours in the ranking differ too little to be worth timing.
constexpr size_t kSharesApart = 5;

struct StagedSchedule {
  int64_t width = 1;        ///< Channels in a vector.
  int64_t depth_width = 1;  ///< Input channels in a vector, while staging.
  // The register tile.
  int64_t tile_rows = 1;
  int64_t tile_columns = 1;
  int64_t tile_vectors = 1;
  // One item's share: pixels, in whole tiles, and blocks of `tile_vectors`.
  int64_t item_rows = 1;
  int64_t item_columns = 1;
  int64_t item_blocks = 1;
  int64_t prefetches = 0;  ///< 1 to fetch the next block of weights ahead.
  int64_t chunks = 1;      ///< Equal parts of the depth, in whole vectors.

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("depth_width", depth_width);
    visit("tile_rows", tile_rows);
    visit("tile_columns", tile_columns);
    visit("tile_vectors", tile_vectors);
    visit("item_rows", item_rows);
    visit("item_columns", item_columns);
    visit("item_blocks", item_blocks);
    visit("prefetches", prefetches);
    visit("chunks", chunks);
  }
  int64_t pitch(const Contraction& contraction) const {
    return padded_depth((contraction.depth / chunks).fixed(), depth_width);
  }
  Extent blocks(const Contraction& contraction) const {
    return ceil_div(contraction.channels, width * tile_vectors);
  }
  Extent items(const Contraction& contraction) const {
    return contraction.batch * contraction.groups * ceil_div(contraction.rows.output, item_rows) *
           ceil_div(contraction.columns.output, item_columns) *
           ceil_div(blocks(contraction), item_blocks);
  }
  double tile_cycles() const { return term_cycles(tile_rows * tile_columns, tile_vectors); }
};

int64_t staged_floats(const Contraction& contraction, const StagedSchedule& schedule) {
  return (contraction.rows.span(schedule.item_rows) *
          contraction.columns.span(schedule.item_columns) * schedule.pitch(contraction))
      .fixed();
}

int64_t private_bytes(const Contraction& contraction, const StagedSchedule& s) {
  const int64_t sums = s.item_rows * s.item_columns * s.item_blocks * s.tile_vectors * s.width;
  return 4 * (staged_floats(contraction, s) + (s.chunks > 1 ? sums : 0));
}

/// So that a block's weights for one chunk fit in the first-level cache, if the depth divides so.
int64_t count_chunks(const Contraction& contraction, const StagedSchedule& s) {
  const int64_t most = std::max<int64_t>(kNearestWeightBytes / (4 * s.tile_vectors * s.width), 128);
  if (contraction.taps() > 1 || contraction.depth < 2 * most ||
      contraction.pixels() < 4 * s.tile_rows * s.tile_columns)
    return 1;
  for (int64_t depth = most / 16 * 16; depth >= most / 2; depth -= 16) {
    if (contraction.depth % depth == 0) return (contraction.depth / depth).fixed();
  }
  return 1;
}

double estimate_staged_cycles(const Contraction& contraction, const StagedSchedule& s,
                              const Target& target) {
  constexpr double kItemCycles = 200;
  constexpr double kUncachedPatchFactor = 1.05;
  constexpr int64_t kExpensiveInputFactor = 12;
  constexpr int64_t kMostStagedInCycle = 6;  // Floats.
  constexpr double kFirstFetchBytesInCycle = 3;
  constexpr double kFarBytesInCycle = 16;
  constexpr double kUnevenStartRounds = 0.25;
  const int64_t terms = (contraction.depth * contraction.taps()).fixed();
  const int64_t weight_bytes = 4 * terms * s.width * s.tile_vectors * s.item_blocks;
  const int64_t items = s.items(contraction).fixed();
  const int64_t tiles = (contraction.batch * contraction.groups * s.blocks(contraction) *
                         ceil_div(contraction.rows.output, s.tile_rows) *
                         ceil_div(contraction.columns.output, s.tile_columns))
                            .fixed();
  double item = kItemCycles +
                static_cast<double>(tiles * terms) * s.tile_cycles() / static_cast<double>(items);
  if (private_bytes(contraction, s) > kCachedWeightBytes) item *= kUncachedPatchFactor;
  item += static_cast<double>(s.chunks * staged_floats(contraction, s) *
                              (has_expensive_input(contraction) ? kExpensiveInputFactor : 1)) /
          static_cast<double>(std::min<int64_t>(s.depth_width, kMostStagedInCycle));
  // Weights come from far away once for each core if they stay cached, else once for each item. An
  // item with few pixels also waits for them the first time, since it cannot fetch them in time.
  const bool cached = weight_bytes <= kCachedWeightBytes;
  const int64_t rounds = ceil_div(items, target.device.compute_units);
  const int64_t shares =
      (contraction.groups * ceil_div(s.blocks(contraction), s.item_blocks)).fixed();
  const int64_t first_fetches = ceil_div(rounds * shares, items);
  const double hidden = s.prefetches ? item : 0;
  const double waits =
      static_cast<double>(first_fetches) *
          std::max(static_cast<double>(weight_bytes) / kFirstFetchBytesInCycle - hidden, 0.0) +
      static_cast<double>(weight_bytes * (cached ? first_fetches : rounds)) / kFarBytesInCycle;
  // Cores start unevenly, so large items cost a little more.
  return item * (static_cast<double>(rounds) + kUnevenStartRounds) + waits;
}

std::vector<StagedSchedule> register_tiles(const Contraction& contraction, const Target& target) {
  // The instructions for words take whole registers, and a loader gives at most 16 depths.
  const int64_t terms = contraction.depths_in_word();
  const int64_t widest = target.device.floats.vector_width;
  const int64_t width =
      terms > 1 ? widest : std::min(widest, width_for(contraction.channels.fixed()));
  const int64_t depth_width =
      std::min(terms > 1 ? 16 / terms : widest, width_for(contraction.depth.fixed()));
  std::vector<StagedSchedule> tiles;
  for (int64_t vectors = 1;
       vectors <= std::min<int64_t>(4, ceil_div(contraction.channels, width).fixed()); ++vectors) {
    // Products of shorts need a register before they are added.
    const int64_t pixels = most_tile_pixels(vectors, target, terms == 2 ? 1 : 0);
    for (int64_t rows = 1; rows <= std::min<int64_t>(pixels, contraction.rows.output.fixed());
         ++rows) {
      for (int64_t columns = 1;
           columns <= std::min<int64_t>(pixels / rows, contraction.columns.output.fixed());
           ++columns) {
        tiles.push_back({width, depth_width, rows, columns, vectors, rows, columns, 1});
      }
    }
  }
  std::erase_if(tiles, [&](const StagedSchedule& s) {
    return 4 * staged_floats(contraction, s) > target.private_bytes();
  });
  return tiles;
}

bool takes_staged(const Work& work) {
  return work.target.has_cpu_style() && is_dense(work.primitive) &&
         work.primitive.contraction()->depth.is_fixed();
}

/// For each of the best few register tiles, a few shares for an item. None if even one pixel's
/// window is too large to stage.
std::vector<Candidate> staged_candidates(const Work& work, size_t count) {
  const Layer layer = make_layer(with_depth_in_words(work.primitive));
  const Contraction& contraction = layer.typical;
  const Target& target = work.target;
  std::vector<StagedSchedule> tiles = register_tiles(contraction, target);
  std::ranges::stable_sort(tiles, {}, [&](const StagedSchedule& tile) {
    return mean_cost(layer, [&](const Contraction& each) {
      return tile.tile_cycles() *
             static_cast<double>((tile.blocks(each) * ceil_div(each.rows.output, tile.tile_rows) *
                                  ceil_div(each.columns.output, tile.tile_columns))
                                     .fixed());
    });
  });
  tiles.resize(std::min(tiles.size(), kRankedTiles));
  // Only where weights are many and each is used a few times do they arrive too late by themselves.
  const bool has_many_weights =
      has_constant_weights(work.program, *work.primitive.contraction()) &&
      4 * contraction.groups * contraction.channels * contraction.depth * contraction.taps() >
          kCachedWeightBytes;
  Ranking<StagedSchedule> ranking;
  for (StagedSchedule s : tiles) {
    s.chunks = count_chunks(contraction, s);
    Ranking<StagedSchedule> shares;
    for (const int64_t rows : part_sizes(contraction.rows.output.fixed(), s.tile_rows)) {
      for (const int64_t columns : part_sizes(contraction.columns.output.fixed(), s.tile_columns)) {
        for (const int64_t blocks : part_sizes(s.blocks(contraction).fixed(), 1)) {
          s.item_rows = rows;
          s.item_columns = columns;
          s.item_blocks = blocks;
          s.prefetches = has_many_weights && rows * columns > s.tile_rows * s.tile_columns;
          if (private_bytes(contraction, s) <= target.private_bytes())
            shares.add(mean_cost(layer,
                                 [&](const Contraction& each) {
                                   return estimate_staged_cycles(each, s, target);
                                 }),
                       s);
        }
      }
    }
    const auto best = shares.best(kSharesApart * 3 + 1);
    for (size_t i = 0; i < best.size(); i += kSharesApart)
      ranking.add(best[i].first, best[i].second);
  }
  return ranking.estimated(count);
}

Kernel emit_staged(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<StagedSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction contraction =
      *with_depth_in_words({.kind = writer.contraction()}).contraction();
  write_word_functions(writer, work.target, s.depth_width, s.width, s.tile_vectors);
  // Dequantising takes as long as the products of a few pixels.
  const int64_t weight_bytes =
      (4 * contraction.taps() * (contraction.depth / s.chunks) * s.tile_vectors * s.width).fixed();
  const bool stages_weights =
      find_narrow_weights(work.program, writer.contraction()) &&
      s.item_rows * s.item_columns > 2 * s.tile_rows * s.tile_columns &&
      private_bytes(contraction, s) + weight_bytes <= work.target.private_bytes();
  writer.draft.define({{"TILE_ROWS", s.tile_rows},
                       {"TILE_COLUMNS", s.tile_columns},
                       {"TILE_VECTORS", s.tile_vectors},
                       {"ITEM_ROWS", s.item_rows},
                       {"ITEM_COLUMNS", s.item_columns},
                       {"ITEM_BLOCKS", s.item_blocks},
                       {"PATCH_ROWS", contraction.rows.span(s.item_rows)},
                       {"PATCH_COLUMNS", contraction.columns.span(s.item_columns)},
                       {"PITCH", s.pitch(contraction)},
                       {"WORDS", contraction.depth},
                       {"DEPTHS_IN_WORD", contraction.depths_in_word()},
                       {"CHUNK", contraction.depth / s.chunks},
                       {"STAGES_WEIGHTS", stages_weights},
                       {"PREFETCHES", s.prefetches}});
  return writer.finish(
      "kernels/staged/staged.cl", s.items(contraction),
      fmt::format("staged: tile {}x{}x{}, item {}x{}x{}, {} chunk(s), {} items{}", s.tile_rows,
                  s.tile_columns, s.tile_vectors * s.width, s.item_rows, s.item_columns,
                  s.item_blocks * s.tile_vectors * s.width, s.chunks,
                  in_words(s.items(contraction)),
                  contraction.depths_in_word() > 1
                      ? fmt::format(", dots of {}", contraction.depths_in_word())
                      : ""));
}

}  // namespace

extern const Family staged_family = {"staged", takes_staged, staged_candidates, emit_staged};

}  // namespace ocellus::opencl
