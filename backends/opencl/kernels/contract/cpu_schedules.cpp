// Schedules for CPUs, ranked by a model of a core and its caches.
#include <algorithm>
#include <cmath>

#include "backends/opencl/emit/syntax.h"
#include "backends/opencl/kernels/contract/contract_schedule.h"

namespace ocellus::opencl {
namespace {

/// About what a core's private cache holds besides the staged input.
constexpr int64_t kCachedWeightBytes = 384 << 10;
constexpr int64_t kNearestWeightBytes = 24 << 10;
constexpr size_t kRankedTiles = 4;
/// Neighbours in the ranking differ too little to be worth timing.
constexpr size_t kSharesApart = 5;

int64_t staged_floats(const Contract& contract, const StagedSchedule& schedule) {
  return contract.rows.span(schedule.item_rows) * contract.columns.span(schedule.item_columns) *
         schedule.pitch(contract);
}

/// Cycles for one step of the reduction in one tile, on a core that starts two multiply-adds or two
/// loads in a cycle, takes four cycles for a multiply-add, and streams weights at half that rate.
double step_cycles(int64_t tile_pixels, int64_t tile_vectors) {
  const auto pixels = static_cast<double>(tile_pixels);
  const auto vectors = static_cast<double>(tile_vectors);
  return std::max({pixels * vectors / 2, (pixels + vectors) / 2, 4.0, 2 * vectors}) + 0.5 +
         0.1 * (pixels + vectors);
}

double step_cycles(const StagedSchedule& s) {
  return step_cycles(s.tile_rows * s.tile_columns, s.tile_vectors);
}

/// One register holds the input's element, and one each vector of weights.
int64_t most_tile_pixels(int64_t vectors, const Target& target) {
  const int64_t registers = target.vector_width == 16 ? 32 : 16;
  return std::min<int64_t>((registers - 1) / vectors - 1, 16);
}

int64_t private_bytes(const Contract& contract, const StagedSchedule& s) {
  const int64_t sums = s.item_rows * s.item_columns * s.item_blocks * s.tile_vectors * s.width;
  return 4 * (staged_floats(contract, s) + (s.chunks > 1 ? sums : 0));
}

/// So that a block's weights for one chunk fit in the first-level cache, if the depth divides so.
int64_t count_chunks(const Contract& contract, const StagedSchedule& s) {
  const int64_t most = std::max<int64_t>(kNearestWeightBytes / (4 * s.tile_vectors * s.width), 128);
  if (contract.taps() > 1 || contract.depth < 2 * most ||
      contract.pixels() < 4 * s.tile_rows * s.tile_columns)
    return 1;
  for (int64_t depth = most / 16 * 16; depth >= most / 2; depth -= 16) {
    if (contract.depth % depth == 0) return contract.depth / depth;
  }
  return 1;
}

double estimate_cycles(const Contract& contract, const StagedSchedule& s, const Target& target) {
  const int64_t steps = contract.depth * contract.taps();
  const int64_t weight_bytes = 4 * steps * s.width * s.tile_vectors * s.item_blocks;
  const int64_t items = s.items(contract);
  const int64_t tiles = contract.batch * contract.groups * s.blocks(contract) *
                        ceil_div(contract.rows.output, s.tile_rows) *
                        ceil_div(contract.columns.output, s.tile_columns);
  double item =
      200 + static_cast<double>(tiles * steps) * step_cycles(s) / static_cast<double>(items);
  if (private_bytes(contract, s) > kCachedWeightBytes) item *= 1.05;
  item += static_cast<double>(s.chunks * staged_floats(contract, s) *
                              (has_dear_input(contract) ? 12 : 1)) /
          static_cast<double>(std::min<int64_t>(s.depth_width, 6));
  // Weights come from far away once for each core if they stay cached, else once for each item. An
  // item with few pixels also waits for them the first time, since it cannot fetch them in time.
  const bool cached = weight_bytes <= kCachedWeightBytes;
  const int64_t rounds = ceil_div(items, target.compute_units);
  const int64_t shares = contract.groups * ceil_div(s.blocks(contract), s.item_blocks);
  const int64_t first_fetches = ceil_div(rounds * shares, items);
  const double hidden = s.prefetches ? item : 0;
  const double waits = static_cast<double>(first_fetches) *
                           std::max(static_cast<double>(weight_bytes) / 3 - hidden, 0.0) +
                       static_cast<double>(weight_bytes * (cached ? first_fetches : rounds)) / 16;
  // Cores start unevenly, so large items cost a little more.
  return item * (static_cast<double>(rounds) + 0.25) + waits;
}

/// The distinct sizes, in whole `unit`s, of near-equal parts of `extent`.
std::vector<int64_t> part_sizes(int64_t extent, int64_t unit) {
  const int64_t units = ceil_div(extent, unit);
  std::vector<int64_t> sizes;
  for (int64_t parts = 1; sizes.empty() || sizes.back() > unit; parts += 1 + parts / 4) {
    const int64_t size = ceil_div(units, parts) * unit;
    if (sizes.empty() || size < sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

std::vector<StagedSchedule> register_tiles(const Contract& contract, const Target& target) {
  const int64_t width = std::min(target.vector_width, width_for(contract.channels));
  const int64_t depth_width = std::min(target.vector_width, width_for(contract.depth));
  std::vector<StagedSchedule> tiles;
  for (int64_t vectors = 1; vectors <= std::min<int64_t>(4, ceil_div(contract.channels, width));
       ++vectors) {
    const int64_t pixels = most_tile_pixels(vectors, target);
    for (int64_t rows = 1; rows <= std::min(pixels, contract.rows.output); ++rows) {
      for (int64_t columns = 1; columns <= std::min(pixels / rows, contract.columns.output);
           ++columns) {
        tiles.push_back({width, depth_width, rows, columns, vectors, rows, columns, 1});
      }
    }
  }
  std::erase_if(tiles, [&](const StagedSchedule& s) {
    return 4 * staged_floats(contract, s) > target.private_bytes;
  });
  return tiles;
}

/// For each of the best few register tiles, a few shares for an item.
void add_staged(Ranking& ranking, const Contract& contract, Weights weights, const Target& target) {
  std::vector<StagedSchedule> tiles = register_tiles(contract, target);
  std::ranges::stable_sort(tiles, {}, [&](const StagedSchedule& tile) {
    return step_cycles(tile) *
           static_cast<double>(tile.blocks(contract) *
                               ceil_div(contract.rows.output, tile.tile_rows) *
                               ceil_div(contract.columns.output, tile.tile_columns));
  });
  tiles.resize(std::min(tiles.size(), kRankedTiles));
  // Only where weights are many and each is used a few times do they arrive too late by themselves.
  const bool has_many_weights =
      weights != Weights::Computed &&
      4 * contract.groups * contract.channels * contract.depth * contract.taps() >
          kCachedWeightBytes;
  for (StagedSchedule s : tiles) {
    s.chunks = count_chunks(contract, s);
    Ranking shares;
    for (const int64_t rows : part_sizes(contract.rows.output, s.tile_rows)) {
      for (const int64_t columns : part_sizes(contract.columns.output, s.tile_columns)) {
        for (const int64_t blocks : part_sizes(s.blocks(contract), 1)) {
          s.item_rows = rows;
          s.item_columns = columns;
          s.item_blocks = blocks;
          s.prefetches = has_many_weights && rows * columns > s.tile_rows * s.tile_columns;
          if (private_bytes(contract, s) <= target.private_bytes)
            shares.add(estimate_cycles(contract, s, target), s);
        }
      }
    }
    const std::vector<ContractSchedule> best = shares.best(kSharesApart * 3 + 1);
    for (size_t i = 0; i < best.size(); i += kSharesApart)
      ranking.add(estimate_cycles(contract, std::get<StagedSchedule>(best[i]), target), best[i]);
  }
}

bool suits_winograd(const Contract& contract, Weights weights) {
  const auto suits = [](const Window& window) {
    return window.taps == 3 && window.stride == 1 && window.dilation == 1;
  };
  return weights == Weights::Constant && contract.groups == 1 && suits(contract.rows) &&
         suits(contract.columns) && contract.depth >= 8 && contract.channels >= 8;
}

int64_t private_bytes(const Contract& contract, const WinogradSchedule& s) {
  const int64_t block = s.tile_vectors * s.width;
  return 4 * (36 * s.item_tiles * (padded_depth(contract.depth, s.width) + block) +
              6 * contract.depth * block);
}

double estimate_cycles(const Contract& contract, const WinogradSchedule& s, const Target& target) {
  // For one vector of one tile, or of one depth of the weights.
  constexpr int64_t kInputCycles = 170;
  constexpr int64_t kResultCycles = 170;
  constexpr int64_t kWeightCycles = 70;
  const int64_t transforms = s.item_tiles * ceil_div(contract.depth, s.width) * kInputCycles +
                             s.item_blocks * s.tile_vectors *
                                 (s.item_tiles * kResultCycles + contract.depth * kWeightCycles);
  const int64_t passes = 36 * s.item_blocks * s.item_tiles / s.tile_pixels;
  double item =
      static_cast<double>(transforms) +
      static_cast<double>(passes) *
          (static_cast<double>(contract.depth) * step_cycles(s.tile_pixels, s.tile_vectors) + 20);
  if (private_bytes(contract, s) > kCachedWeightBytes) item *= 1.12;
  return item * (static_cast<double>(ceil_div(s.items(contract), target.compute_units)) + 0.15);
}

void add_winograd(Ranking& ranking, const Contract& contract, const Target& target) {
  const int64_t tiles = WinogradSchedule::tiles(contract);
  WinogradSchedule s{.width = std::min({target.vector_width, width_for(contract.channels),
                                        width_for(contract.depth)})};
  for (s.tile_vectors = 1; s.tile_vectors <= 4; ++s.tile_vectors) {
    const int64_t most = std::min(most_tile_pixels(s.tile_vectors, target), tiles);
    for (s.tile_pixels = most; s.tile_pixels >= std::max<int64_t>(most - 2, 1); --s.tile_pixels) {
      Ranking shares;
      for (const int64_t item_tiles : part_sizes(tiles, s.tile_pixels)) {
        for (const int64_t blocks : part_sizes(s.blocks(contract), 1)) {
          s.item_tiles = item_tiles;
          s.item_blocks = blocks;
          if (private_bytes(contract, s) <= target.private_bytes)
            shares.add(estimate_cycles(contract, s, target), s);
        }
      }
      for (const ContractSchedule& best : shares.best(3))
        ranking.add(estimate_cycles(contract, std::get<WinogradSchedule>(best), target), best);
    }
  }
}

void add_cpu_depthwise(Ranking& ranking, const Contract& contract, const Target& target) {
  const int64_t columns = contract.columns.output;
  DepthwiseSchedule s{.width = std::min(target.vector_width, width_for(contract.groups))};
  s.item_vectors = ceil_div(contract.groups, s.width);
  for (const int64_t items_in_unit : {8, 2}) {
    for (const int64_t widest : {8, 4, 12}) {
      s.tile_columns = ceil_div(columns, ceil_div(columns, widest));
      s.item_tiles = ceil_div(columns, s.tile_columns);
      s.item_rows = std::min(
          ceil_div(contract.rows.output * contract.batch, items_in_unit * target.compute_units),
          contract.rows.output);
      ranking.add(0, s);
    }
  }
}

}  // namespace

std::vector<ContractSchedule> cpu_schedules(const Contract& contract, Weights weights,
                                            const Target& target, size_t count) {
  Ranking ranking;
  if (contract.is_depthwise()) {
    add_cpu_depthwise(ranking, contract, target);
    return ranking.best(count);
  }
  add_staged(ranking, contract, weights, target);
  if (suits_winograd(contract, weights)) add_winograd(ranking, contract, target);
  if (ranking.is_empty()) {
    // Even one pixel's window is too large to stage.
    const int64_t width = std::min(target.vector_width, width_for(contract.channels));
    ranking.add(0, TiledSchedule{width, 1, std::min<int64_t>(contract.pixels(), 6),
                                 contract.channels > width ? 2 : 1});
  }
  return ranking.best(count);
}

}  // namespace ocellus::opencl
