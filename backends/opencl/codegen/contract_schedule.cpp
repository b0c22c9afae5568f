#include "backends/opencl/codegen/contract_schedule.h"

#include <algorithm>
#include <cmath>

#include "backends/opencl/codegen/syntax.h"

namespace ocellus::opencl {
namespace {

/// About what a core's private cache holds besides the staged input.
constexpr int64_t kCachedWeightBytes = 384 << 10;

int64_t count_pixels(const Contract& contract) {
  return contract.batch * contract.rows.output * contract.columns.output;
}

int64_t staged_floats(const Contract& contract, const StagedSchedule& schedule) {
  return contract.rows.span(schedule.item_rows) * contract.columns.span(schedule.item_columns) *
         schedule.pitch(contract);
}

/// Cycles for one step of the reduction in one tile, on a core that starts two multiply-adds or two
/// loads in a cycle, takes four cycles for a multiply-add, and streams weights at half that rate.
double step_cycles(const StagedSchedule& s) {
  const auto pixels = static_cast<double>(s.tile_rows * s.tile_columns);
  const auto vectors = static_cast<double>(s.tile_vectors);
  return std::max({pixels * vectors / 2, (pixels + vectors) / 2, 4.0, 2 * vectors}) + 0.5 +
         0.1 * (pixels + vectors);
}

double estimate_cycles(const Contract& contract, const StagedSchedule& s, const Target& target) {
  const int64_t steps = contract.depth * contract.taps();
  const int64_t weight_bytes = 4 * steps * s.width * s.tile_vectors;
  const int64_t items = s.items(contract);
  const int64_t tiles = contract.batch * contract.groups * s.blocks(contract) *
                        ceil_div(contract.rows.output, s.tile_rows) *
                        ceil_div(contract.columns.output, s.tile_columns);
  double item =
      200 + static_cast<double>(tiles * steps) * step_cycles(s) / static_cast<double>(items);
  item += static_cast<double>(staged_floats(contract, s)) /
          static_cast<double>(std::min<int64_t>(s.depth_width, 6));
  // Weights come from far away once for each core if they stay cached, else once for each item.
  const double fetch = static_cast<double>(weight_bytes * s.item_blocks) / 16;
  const bool cached = weight_bytes * s.item_blocks <= kCachedWeightBytes;
  const int64_t rounds = ceil_div(items, target.compute_units);
  const int64_t shares = contract.groups * ceil_div(s.blocks(contract), s.item_blocks);
  const auto fetches = static_cast<double>(cached ? ceil_div(rounds * shares, items) : rounds);
  // Cores start unevenly, so large items cost a little more.
  return item * (static_cast<double>(rounds) + 0.25) + fetch * fetches;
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
  const int64_t registers = target.vector_width == 16 ? 32 : 16;
  const int64_t width = std::min(target.vector_width, width_for(contract.channels));
  const int64_t depth_width = std::min(target.vector_width, width_for(contract.depth));
  std::vector<StagedSchedule> tiles;
  for (int64_t vectors = 1; vectors <= std::min<int64_t>(4, ceil_div(contract.channels, width));
       ++vectors) {
    // One register holds the input's element, and one each vector of weights.
    const int64_t pixels = std::min<int64_t>((registers - 1) / vectors - 1, 16);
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

int64_t largest_power_dividing(int64_t extent, int64_t limit) {
  return std::min(extent & -extent, limit);
}

}  // namespace

int64_t StagedSchedule::pitch(const Contract& contract) const {
  const int64_t floats = round_up(contract.depth, depth_width);
  // A pitch of many cache lines would put a tile's pixels into the same few cache sets.
  return floats % 128 == 0 ? floats + 16 : floats;
}

int64_t StagedSchedule::items(const Contract& contract) const {
  return contract.batch * contract.groups * ceil_div(contract.rows.output, item_rows) *
         ceil_div(contract.columns.output, item_columns) * ceil_div(blocks(contract), item_blocks);
}

int64_t TiledSchedule::groups(const Contract& contract) const {
  return contract.groups * ceil_div(count_pixels(contract), tile_pixels * group_pixels) *
         ceil_div(contract.channels, width * tile_vectors * group_vectors);
}

int64_t DepthwiseSchedule::items(const Contract& contract) const {
  return contract.batch * ceil_div(contract.rows.output, item_rows) *
         ceil_div(contract.columns.output, tile_columns * item_tiles) *
         ceil_div(contract.groups, width * item_vectors);
}

std::optional<StagedSchedule> choose_staged(const Contract& contract, const Target& target) {
  std::vector<StagedSchedule> tiles = register_tiles(contract, target);
  if (tiles.empty()) return std::nullopt;
  StagedSchedule s = std::ranges::min(tiles, {}, [&](const StagedSchedule& tile) {
    return step_cycles(tile) *
           static_cast<double>(tile.blocks(contract) *
                               ceil_div(contract.rows.output, tile.tile_rows) *
                               ceil_div(contract.columns.output, tile.tile_columns));
  });
  StagedSchedule best = s;
  for (const int64_t rows : part_sizes(contract.rows.output, s.tile_rows)) {
    for (const int64_t columns : part_sizes(contract.columns.output, s.tile_columns)) {
      for (const int64_t blocks : part_sizes(s.blocks(contract), 1)) {
        s.item_rows = rows;
        s.item_columns = columns;
        s.item_blocks = blocks;
        if (4 * staged_floats(contract, s) <= target.private_bytes &&
            estimate_cycles(contract, s, target) < estimate_cycles(contract, best, target)) {
          best = s;
        }
      }
    }
  }
  // Only where weights are many and each is used a few times do they arrive too late by themselves.
  const int64_t weights = contract.groups * contract.channels * contract.depth * contract.taps();
  best.prefetches = 4 * weights > kCachedWeightBytes &&
                    best.item_rows * best.item_columns > best.tile_rows * best.tile_columns;
  return best;
}

TiledSchedule choose_tiled(const Contract& contract, const Target& target) {
  const int64_t pixels = count_pixels(contract);
  if (target.cpu_schedule) {
    const int64_t width = std::min(target.vector_width, width_for(contract.channels));
    return {width, 1, std::min<int64_t>(pixels, 6), contract.channels > width ? 2 : 1};
  }
  TiledSchedule s{.width = std::min<int64_t>(4, width_for(contract.channels)),
                  .depth_width = largest_power_dividing(contract.depth, 4)};
  const int64_t vectors = ceil_div(contract.channels, s.width);
  const int64_t outputs = pixels * vectors * contract.groups;
  const int64_t wanted_items = 384 * target.compute_units;
  const int64_t depth_steps = contract.depth / s.depth_width;
  const int64_t limit = std::min<int64_t>(target.max_group_size, 256);

  // A slice should have a few steps to take; what the split cannot supply, smaller tiles must.
  int64_t most_slices = 1;
  while (most_slices < 32 && 2 * most_slices <= depth_steps &&
         4 * most_slices <= depth_steps * contract.taps()) {
    most_slices *= 2;
  }
  s.tile_pixels = std::min<int64_t>(8, width_for(pixels));
  if (outputs / s.tile_pixels < wanted_items) s.tile_pixels = std::min<int64_t>(4, s.tile_pixels);
  while (s.tile_pixels > 1 && outputs / s.tile_pixels * most_slices < wanted_items / 2)
    s.tile_pixels /= 2;
  if (outputs / s.tile_pixels >= 4 * wanted_items && vectors % 16 == 0) s.tile_vectors = 2;
  while (s.slices < most_slices && outputs / s.tile_pixels * s.slices < wanted_items) s.slices *= 2;

  s.group_vectors = std::min({width_for(vectors), int64_t{8}, limit});
  s.slices = std::min(s.slices, limit / s.group_vectors);
  s.group_pixels =
      std::min(width_for(ceil_div(pixels, s.tile_pixels)), limit / s.group_vectors / s.slices);
  while (s.group_pixels > 1 && s.group_size() > 64 &&
         s.groups(contract) < 2 * target.compute_units) {
    s.group_pixels /= 2;
  }
  while (s.slices > 1 &&
         4 * s.group_size() * s.tile_pixels * s.tile_vectors * s.width > target.local_bytes) {
    s.slices /= 2;
  }
  return s;
}

DepthwiseSchedule choose_depthwise(const Contract& contract, const Target& target) {
  const int64_t columns = contract.columns.output;
  DepthwiseSchedule s;
  s.width = std::min(target.cpu_schedule ? target.vector_width : 4, width_for(contract.groups));
  const int64_t vectors = ceil_div(contract.groups, s.width);
  if (!target.cpu_schedule) {
    s.group_size = std::min<int64_t>(target.max_group_size, 128);
    while (s.tile_columns < std::min<int64_t>(4, columns) &&
           s.items(contract) > 1024 * target.compute_units) {
      s.tile_columns *= 2;
    }
    return s;
  }
  s.tile_columns = ceil_div(columns, ceil_div(columns, 8));
  s.item_tiles = ceil_div(columns, s.tile_columns);
  s.item_vectors = vectors;
  s.item_rows = ceil_div(contract.rows.output * contract.batch, 8 * target.compute_units);
  s.item_rows = std::min(s.item_rows, contract.rows.output);
  return s;
}

}  // namespace ocellus::opencl
