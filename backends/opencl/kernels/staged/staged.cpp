// Dense Contractions on CPUs: staged.cl.
#include <array>
#include <map>

#include "backends/opencl/kernels/contraction/cpu_model.h"
#include "backends/opencl/kernels/contraction/words.h"
#include "backends/opencl/kernels/staged/operands.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

constexpr int64_t kNearestWeightBytes = 24 << 10;
constexpr size_t kRankedTiles = 4;
/// Neighbours in the ranking differ too little to be worth timing.
constexpr size_t kSharesApart = 5;

/// The share of the taps at which a tile of so many outputs has more than padding.
double live_share(const Window& window, int64_t tile) {
  const int64_t outputs = window.output.fixed();
  int64_t live = 0;
  for (int64_t tap = 0; tap < window.taps; ++tap) {
    const int64_t start = tap * window.dilation - window.pad.fixed();
    const int64_t inside =
        std::min(outputs,
                 ceil_div(std::max<int64_t>(window.input.fixed() - start, 0), window.stride)) -
        ceil_div(std::max<int64_t>(-start, 0), window.stride);
    if (inside > 0) live += std::min(inside + tile / 2, outputs);
  }
  return static_cast<double>(live) / static_cast<double>(window.taps * outputs);
}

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
  int64_t prefetches = 0;   ///< 1 to fetch the next block of weights ahead.
  int64_t chunks = 1;       ///< Equal parts of the depth, in whole vectors.
  int64_t lane_depths = 1;  ///< Partial sums of each channel in a vector.
  int64_t staging = 0;      ///< A Staging.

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
    visit("lane_depths", lane_depths);
    visit("staging", staging);
  }
  bool stages(Staging way) const { return static_cast<Staging>(staging) == way; }
  Extent blocks(const Contraction& contraction) const {
    return ceil_div(contraction.channels, width * tile_vectors);
  }
  Extent items(const Contraction& contraction) const {
    return contraction.batch * contraction.groups * ceil_div(contraction.rows.output, item_rows) *
           ceil_div(contraction.columns.output, item_columns) *
           ceil_div(blocks(contraction), item_blocks);
  }
  /// The input positions in a patch, along one axis.
  Extent span(Window window, int64_t outputs) const {
    if (stages(Staging::Taps)) window.taps = 1;
    return window.span(outputs);
  }
  /// How often an item stages a patch.
  int64_t patches(const Contraction& contraction) const {
    return chunks * (stages(Staging::Taps) ? contraction.taps() : 1);
  }
  double tile_cycles() const {
    return term_cycles(tile_rows * tile_columns, tile_vectors, width * lane_depths);
  }
  /// For one tile's whole sums. Every vector of them is folded, and has an epilogue of its own.
  double sum_cycles(const Contraction& contraction) const {
    constexpr double kFoldCycles = 2;
    const int64_t terms = (contraction.depth * contraction.taps()).fixed() / lane_depths;
    constexpr double kKeptVectorCycles = 2;
    double cycles = static_cast<double>(terms) * tile_cycles();
    if (stages(Staging::Taps)) {
      cycles *=
          live_share(contraction.rows, tile_rows) * live_share(contraction.columns, tile_columns);
      cycles += kKeptVectorCycles *
                static_cast<double>(patches(contraction) * tile_rows * tile_columns * tile_vectors);
    }
    return cycles + kFoldCycles * std::log2(lane_depths) *
                        static_cast<double>(tile_rows * tile_columns * tile_vectors);
  }
};

/// The scalars between neighbours along each axis of an item's patch, and their whole number.
struct StagedPatch {
  int64_t depth_pitch = 1;
  int64_t column_pitch = 1;
  int64_t row_pitch = 1;
  int64_t scalars = 0;
};

StagedPatch patch_of(const Contraction& contraction, const StagedSchedule& s) {
  const int64_t rows = s.span(contraction.rows, s.item_rows).fixed();
  const int64_t columns = s.span(contraction.columns, s.item_columns).fixed();
  const int64_t chunk = (contraction.depth / s.chunks).fixed();
  if (!s.stages(Staging::Rows) && !s.stages(Staging::Planes)) {
    const int64_t pitch = padded_depth(chunk, s.depth_width);
    return {1, pitch, columns * pitch, rows * columns * pitch};
  }
  const int64_t pitch = s.stages(Staging::Rows) ? chunk : 1;
  // A row may start at any lane.
  const int64_t row = round_up(columns * pitch + s.depth_width - 1, s.depth_width);
  if (s.stages(Staging::Rows)) return {1, pitch, row, rows * row};
  const int64_t plane = padded_depth(rows * row, s.depth_width);
  return {plane, 1, row, chunk * plane};
}

int64_t staged_floats(const Contraction& contraction, const StagedSchedule& s) {
  return patch_of(contraction, s).scalars;
}

int64_t private_bytes(const Contraction& contraction, const StagedSchedule& s) {
  const int64_t sums =
      s.item_rows * s.item_columns * s.item_blocks * s.tile_vectors * s.width * s.lane_depths;
  return 4 * (staged_floats(contraction, s) + (s.patches(contraction) > 1 ? sums : 0));
}

/// So that a block's weights for one chunk fit in the first-level cache, if the depth divides so.
int64_t count_chunks(const Contraction& contraction, const StagedSchedule& s) {
  const int64_t most = std::max<int64_t>(kNearestWeightBytes / (4 * s.tile_vectors * s.width), 128);
  if ((contraction.taps() > 1 && !s.stages(Staging::Taps)) || contraction.depth < 2 * most ||
      contraction.pixels() < 4 * s.tile_rows * s.tile_columns)
    return 1;
  for (int64_t depth = most / 16 * 16; depth >= most / 2; depth -= 16) {
    if (contraction.depth % depth == 0) return (contraction.depth / depth).fixed();
  }
  return 1;
}

double estimate_staged_cycles(const Contraction& contraction, const StagedSchedule& s,
                              const Target& target, bool stages_weights) {
  constexpr double kItemCycles = 200;
  constexpr double kStagedWeightBytesInCycle = 12;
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
                static_cast<double>(tiles) * s.sum_cycles(contraction) / static_cast<double>(items);
  if (private_bytes(contraction, s) > kCachedWeightBytes) item *= kUncachedPatchFactor;
  item += static_cast<double>(s.patches(contraction) * staged_floats(contraction, s) *
                              (has_expensive_input(contraction) ? kExpensiveInputFactor : 1)) /
          static_cast<double>(std::min<int64_t>(s.depth_width, kMostStagedInCycle));
  // Weights that are no constants may have to be transposed for each item.
  if (stages_weights) item += static_cast<double>(weight_bytes) / kStagedWeightBytesInCycle;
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

/// Schedules that have only the shape of their vectors, and their staging.
std::vector<StagedSchedule> vector_shapes(const Work& work, const Layer& layer,
                                          const InputLayout& input) {
  // More channels leave few lanes empty, and each narrow block would read the input again.
  constexpr int64_t kMostNarrowVectors = 4;
  const Contraction& contraction = layer.typical;
  // The instructions for words take whole registers, and a loader gives at most 16 depths.
  const int64_t terms = contraction.depths_in_word();
  const int64_t widest = work.target.device.floats.vector_width;
  const int64_t depth = contraction.depth.fixed();
  const int64_t channel_lanes = width_for(contraction.channels.fixed());
  const Staging staging = input.pixels_in_place > 0 ? Staging::InPlace : input.copy;
  StagedSchedule s{.width = terms > 1 ? widest : std::min(widest, channel_lanes),
                   .depth_width = std::min(terms > 1 ? 16 / terms : widest, width_for(depth)),
                   .staging = static_cast<int64_t>(staging)};
  if (s.stages(Staging::Rows) || s.stages(Staging::Planes)) s.depth_width = widest;
  std::vector<StagedSchedule> shapes = {s};
  if (contraction.input->type == DataType::F32 && !contraction.padding &&
      s.stages(Staging::Pixels) && contraction.taps() > 1 &&
      contraction.rows.dilation * contraction.columns.dilation > 1) {
    shapes.push_back(s);
    shapes.back().staging = static_cast<int64_t>(Staging::Taps);
  }
  if (contraction.input->type != DataType::F32 || input.copy == Staging::Planes ||
      !has_constant_weights(work.program, layer.contraction()) ||
      find_narrow_weights(work.program, layer.contraction()) ||
      contraction.channels.fixed() % widest == 0 ||
      contraction.channels > kMostNarrowVectors * widest)
    return shapes;
  for (s.lane_depths = 2; s.lane_depths <= widest && depth % s.lane_depths == 0;
       s.lane_depths *= 2) {
    s.width = std::min(widest / s.lane_depths, channel_lanes);
    shapes.push_back(s);
  }
  return shapes;
}

std::vector<StagedSchedule> register_tiles(const Work& work, const Layer& layer) {
  const Contraction& contraction = layer.typical;
  const Target& target = work.target;
  const auto up_to = [](int64_t most, const Extent& extent) {
    return std::min(most, extent.fixed());
  };
  std::vector<StagedSchedule> tiles;
  const InputLayout input = input_layout_of(work, layer.contraction());
  for (StagedSchedule s : vector_shapes(work, layer, input)) {
    const int64_t most_vectors = s.lane_depths > 1 ? 5 : 4;
    for (s.tile_vectors = 1;
         s.tile_vectors <= up_to(most_vectors, ceil_div(contraction.channels, s.width));
         ++s.tile_vectors) {
      // Products of shorts need a register before they are added.
      int64_t pixels =
          most_tile_pixels(s.tile_vectors, target, contraction.depths_in_word() == 2 ? 1 : 0);
      if (s.stages(Staging::InPlace)) pixels = std::min(pixels, input.pixels_in_place);
      for (s.tile_rows = 1; s.tile_rows <= up_to(pixels, contraction.rows.output); ++s.tile_rows) {
        for (s.tile_columns = 1;
             s.tile_columns <= up_to(pixels / s.tile_rows, contraction.columns.output);
             ++s.tile_columns) {
          s.item_rows = s.tile_rows;
          s.item_columns = s.tile_columns;
          if (4 * staged_floats(contraction, s) <= target.private_bytes()) tiles.push_back(s);
        }
      }
    }
  }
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
  // A tile's own cycles leave out the staging, so the best of each way go on.
  std::map<int64_t, Ranking<StagedSchedule>> tiles_of_staging;
  for (const StagedSchedule& tile : register_tiles(work, layer)) {
    const double cycles = mean_cost(layer, [&](const Contraction& each) {
      return tile.sum_cycles(each) *
             static_cast<double>((tile.blocks(each) * ceil_div(each.rows.output, tile.tile_rows) *
                                  ceil_div(each.columns.output, tile.tile_columns))
                                     .fixed());
    });
    tiles_of_staging[tile.staging].add(cycles, tile);
  }
  std::vector<StagedSchedule> tiles;
  for (auto& [staging, own] : tiles_of_staging) {
    for (const auto& [cycles, tile] : own.best(kRankedTiles)) tiles.push_back(tile);
  }
  // Only where weights are many and each is used a few times do they arrive too late by themselves.
  const bool has_many_weights =
      has_constant_weights(work.program, *work.primitive.contraction()) &&
      4 * contraction.groups * contraction.channels * contraction.depth * contraction.taps() >
          kCachedWeightBytes;
  const bool stages_weights = has_transposed_weights(work.program, layer.contraction());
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
                                   return estimate_staged_cycles(each, s, target, stages_weights);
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

void write_staged_functions(const Work& work, ContractionWriter& writer, const StagedSchedule& s) {
  const Contraction& contraction = writer.contraction();
  if (contraction.depths_in_word() > 1) {
    write_word_functions(writer, work.target, s.depth_width, s.width, s.tile_vectors);
  } else {
    const VectorAxis channels{kChannel, contraction.channels, s.width};
    writer.draft.source.define("WIDTH", s.width);
    write_staged_input(writer, static_cast<Staging>(s.staging),
                       s.stages(Staging::InPlace) ? s.lane_depths : s.depth_width);
    s.lane_depths > 1 ? write_weight_runs(writer, s.lane_depths, s.width, s.tile_vectors)
                      : writer.write_weight_loader(channels, s.tile_vectors);
    writer.write_store(channels);
  }
  write_lane_functions(writer, s.lane_depths, s.width);
}

std::string describe_staged(const Contraction& contraction, const StagedSchedule& s) {
  constexpr std::array<std::string_view, 5> kStagings = {"", ", by rows", ", by planes",
                                                         ", in place", ", by taps"};
  std::string text = fmt::format("staged: tile {}x{}x{}, item {}x{}x{}, {} chunk(s), {} items{}",
                                 s.tile_rows, s.tile_columns, s.tile_vectors * s.width, s.item_rows,
                                 s.item_columns, s.item_blocks * s.tile_vectors * s.width, s.chunks,
                                 in_words(s.items(contraction)), kStagings.at(s.staging));
  if (contraction.depths_in_word() > 1)
    text += fmt::format(", dots of {}", contraction.depths_in_word());
  if (s.lane_depths > 1) text += fmt::format(", {} depths in a vector", s.lane_depths);
  return text;
}

Kernel emit_staged(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<StagedSchedule>(parameters);
  ContractionWriter writer(work);
  const Contraction contraction =
      *with_depth_in_words({.kind = writer.contraction()}).contraction();
  write_staged_functions(work, writer, s);
  // Dequantising takes as long as the products of a few pixels.
  const int64_t weight_bytes = 4 * contraction.taps() * s.tile_vectors * s.width *
                               round_up((contraction.depth / s.chunks).fixed(), s.width);
  const bool has_room = !s.stages(Staging::Taps) &&
                        private_bytes(contraction, s) + weight_bytes <= work.target.private_bytes();
  const bool transposes_weights =
      has_room && s.width >= 4 && has_transposed_weights(work.program, writer.contraction());
  const bool stages_weights =
      transposes_weights || (has_room && find_narrow_weights(work.program, writer.contraction()) &&
                             s.item_rows * s.item_columns > 2 * s.tile_rows * s.tile_columns);
  if (transposes_weights) write_weight_depths(writer, s.width);
  const StagedPatch patch = patch_of(contraction, s);
  writer.draft.define({{"TILE_ROWS", s.tile_rows},
                       {"TILE_COLUMNS", s.tile_columns},
                       {"TILE_VECTORS", s.tile_vectors},
                       {"ITEM_ROWS", s.item_rows},
                       {"ITEM_COLUMNS", s.item_columns},
                       {"ITEM_BLOCKS", s.item_blocks},
                       {"PATCH_ROWS", s.span(contraction.rows, s.item_rows)},
                       {"PATCH_COLUMNS", s.span(contraction.columns, s.item_columns)},
                       {"PATCH_SCALARS", patch.scalars},
                       {"ROW_PITCH", patch.row_pitch},
                       {"COLUMN_PITCH", patch.column_pitch},
                       {"DEPTH_PITCH", patch.depth_pitch},
                       {"STAGING", s.staging},
                       {"HAS_FIXED_COLUMNS", contraction.columns.output.is_fixed()},
                       {"TRANSPOSES_WEIGHTS", transposes_weights},
                       {"WORDS", contraction.depth},
                       {"DEPTHS_IN_WORD", contraction.depths_in_word()},
                       {"CHUNK", contraction.depth / s.chunks},
                       {"STAGES_WEIGHTS", stages_weights},
                       {"PREFETCHES", s.prefetches}});
  return writer.finish(
      "kernels/staged/staged.cl", s.items(contraction),
      describe_staged(contraction, s) + (transposes_weights ? ", transposed weights" : ""));
}

}  // namespace

extern const Family staged_family = {"staged", takes_staged, staged_candidates, emit_staged};

}  // namespace ocellus::opencl
