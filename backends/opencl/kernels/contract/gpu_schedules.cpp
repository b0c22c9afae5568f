// Schedules for GPUs.
#include <algorithm>
#include <cmath>

#include "backends/opencl/emit/syntax.h"
#include "backends/opencl/kernels/contract/contract_schedule.h"

namespace ocellus::opencl {
namespace {

int64_t largest_power_dividing(int64_t extent, int64_t limit) {
  return std::min(extent & -extent, limit);
}

TiledSchedule choose_tiled(const Contract& contract, const Target& target) {
  const int64_t pixels = contract.pixels();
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

  // With many slices the loads are the limit, and a wider tile shares more of them.
  if (s.slices == 32 && s.tile_pixels == 4 && vectors % 16 == 0 && contract.taps() > 1)
    s.tile_vectors = 2;
  s.group_vectors =
      std::min({width_for(vectors / s.tile_vectors), int64_t{s.slices > 2 ? 8 : 16}, limit});
  s.slices = std::min(s.slices, limit / s.group_vectors);
  s.group_pixels =
      std::min(width_for(ceil_div(pixels, s.tile_pixels)), limit / s.group_vectors / s.slices);
  while (s.group_pixels > 1 && s.group_size() > 64 &&
         s.groups(contract) < 2 * target.compute_units) {
    s.group_pixels /= 2;
  }
  while (s.slices > 1 && s.local_bytes(contract) > target.local_bytes) s.slices /= 2;
  return s;
}

/// Few pixels and many channels to a group, since each group computes its pixels' input.
TiledSchedule choose_staging(const Contract& contract, const Target& target) {
  const TiledSchedule plain = choose_tiled(contract, target);
  TiledSchedule s{plain.width, plain.depth_width,
                  std::min<int64_t>(4, width_for(contract.pixels()))};
  s.stages_input = true;
  const int64_t limit = std::min<int64_t>(target.max_group_size, 256);
  s.group_vectors = std::min({width_for(ceil_div(contract.channels, s.width)), int64_t{16}, limit});
  s.slices =
      std::min(width_for(ceil_div(contract.depth, 8 * s.depth_width)), limit / s.group_vectors);
  s.group_pixels = std::min(width_for(contract.pixels()), limit / s.group_vectors / s.slices);
  while (s.tile_pixels > 1 && (s.groups(contract) < target.compute_units / 2 ||
                               s.local_bytes(contract) > target.local_bytes))
    s.tile_pixels /= 2;
  return s.local_bytes(contract) <= target.local_bytes ? s : plain;
}

double octaves(int64_t a, int64_t b) {
  return std::fabs(std::log2(static_cast<double>(a) / static_cast<double>(b)));
}

/// The rule's choice, and then the others by their distance from it.
void add_tiled(Ranking& ranking, const Contract& contract, const Target& target) {
  const TiledSchedule rule =
      has_dear_input(contract) ? choose_staging(contract, target) : choose_tiled(contract, target);
  ranking.add(0, rule);
  const int64_t vectors = ceil_div(contract.channels, rule.width);
  TiledSchedule s = rule;
  for (s.tile_pixels = 1; s.tile_pixels <= std::min<int64_t>(8, contract.pixels());
       s.tile_pixels *= 2) {
    for (s.tile_vectors = 1; s.tile_vectors <= 2; ++s.tile_vectors) {
      for (s.group_vectors = 1;
           s.group_vectors <= std::min<int64_t>(32, width_for(vectors) / s.tile_vectors);
           s.group_vectors *= 2) {
        for (s.slices = 1; s.slices <= std::min<int64_t>(64, contract.depth / s.depth_width);
             s.slices *= 2) {
          for (s.group_pixels = 1; s.group_size() <= std::min<int64_t>(target.max_group_size, 256);
               s.group_pixels *= 2) {
            const double distance = octaves(s.tile_pixels, rule.tile_pixels) +
                                    octaves(s.tile_vectors, rule.tile_vectors) +
                                    octaves(s.group_vectors, rule.group_vectors) +
                                    octaves(s.slices, rule.slices) +
                                    octaves(s.group_size(), rule.group_size());
            if (distance > 0 && s.group_size() >= 32 &&
                s.local_bytes(contract) <= target.local_bytes)
              ranking.add(distance, s);
          }
        }
      }
    }
  }
}

int64_t count_registers(const TensorCoreSchedule& s) {
  return 16 * s.tile_strips * s.tile_blocks + s.stages * (8 * s.tile_strips + 16 * s.tile_blocks) +
         6 * s.tile_strips + 24;
}

/// A multiprocessor is bound either by what its groups move and multiply, or by the time that one
/// warp waits for its loads.
double estimate_cycles(const Contract& contract, const TensorCoreSchedule& s,
                       const Target& target) {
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
  const int64_t groups = ceil_div(s.groups(contract), target.compute_units);
  const double busy =
      real(groups) *
      (steps * std::max(real(s.warps()) * std::max(products, near_loads), far_loads) + stores);

  const int64_t resident = std::clamp<int64_t>(2048 / (count_registers(s) * s.warps()), 1, 32);
  const double wait =
      s.stages > 1 ? 500 / real(s.stages - 1) : 500 + 40 * input_cost * real(s.tile_strips);
  const double latency =
      real(ceil_div(groups, resident)) *
      (steps * (wait + 4 * products) + 1200 + (s.slices > 1 ? real(400 * s.tile_strips) : 0));
  return std::max(busy, latency) + 0.4 * std::min(busy, latency);
}

void add_tensor_cores(Ranking& ranking, const Contract& contract, const Target& target) {
  const int64_t steps = ceil_div(contract.taps() * ceil_div(contract.depth, 8), 4);
  const bool is_computed = contract.input->op != Op::Load;
  TensorCoreSchedule s;
  for (s.tile_strips = 1; s.tile_strips <= (is_computed ? 1 : 4); s.tile_strips *= 2) {
    for (s.tile_blocks = 1; s.tile_blocks <= std::min<int64_t>(4, ceil_div(contract.channels, 32));
         ++s.tile_blocks) {
      for (s.slices = 1; s.slices <= std::min<int64_t>(16, width_for(steps)); s.slices *= 2) {
        const int64_t own_steps = ceil_div(steps, s.slices);
        for (s.stages = is_computed ? 1 : 2;
             s.stages <= (is_computed ? 1 : std::min<int64_t>(4, own_steps + 1)); ++s.stages) {
          for (s.group_blocks = 1; s.group_blocks <= 4; s.group_blocks *= 2) {
            for (s.group_strips = 1; s.warps() <= std::min<int64_t>(16, target.max_group_size / 32);
                 s.group_strips *= 2) {
              if (s.warps() >= 2 &&
                  count_registers(s) <= std::min<int64_t>(248, 2048 / s.warps()) &&
                  s.local_bytes() <= target.local_bytes)
                ranking.add(estimate_cycles(contract, s, target), s);
            }
          }
        }
      }
    }
  }
}

void add_gpu_depthwise(Ranking& ranking, const Contract& contract, const Target& target) {
  DepthwiseSchedule rule{.width = std::min<int64_t>(4, width_for(contract.groups)),
                         .group_size = std::min<int64_t>(target.max_group_size, 128)};
  while (rule.tile_columns < std::min<int64_t>(4, contract.columns.output) &&
         rule.items(contract) > 1024 * target.compute_units)
    rule.tile_columns *= 2;
  DepthwiseSchedule s = rule;
  for (s.width = rule.width; s.width <= std::min<int64_t>(8, width_for(contract.groups));
       s.width *= 2) {
    for (s.tile_columns = 1; s.tile_columns <= 8; s.tile_columns *= 2)
      ranking.add(octaves(s.width, rule.width) + octaves(s.tile_columns, rule.tile_columns), s);
  }
}

}  // namespace

std::vector<ContractSchedule> gpu_schedules(const Contract& contract, const Target& target,
                                            size_t count) {
  Ranking ranking;
  if (contract.is_depthwise()) {
    add_gpu_depthwise(ranking, contract, target);
  } else if (uses_tensor_cores(contract, target)) {
    add_tensor_cores(ranking, contract, target);
  } else {
    add_tiled(ranking, contract, target);
  }
  return ranking.best(count);
}

}  // namespace ocellus::opencl
