#include "backends/opencl/kernels/contraction/cpu_model.h"

#include <algorithm>

namespace ocellus::opencl {

double term_cycles(int64_t tile_pixels, int64_t tile_vectors, int64_t lanes) {
  constexpr double kFmasInCycle = 2;
  // Only AVX-512's FMA loads and repeats an input by itself. The others were fitted on a Zen 2.
  const double loads_in_cycle = lanes == 16 ? 2 : 1.5;
  const double fma_latency = lanes == 16 ? 4 : 5;
  constexpr double kStreamedVectorCycles = 2;  // Of weights.
  constexpr double kLoopCycles = 0.5;
  constexpr double kOperandCycles = 0.1;
  const auto pixels = static_cast<double>(tile_pixels);
  const auto vectors = static_cast<double>(tile_vectors);
  return std::max({pixels * vectors / kFmasInCycle, (pixels + vectors) / loads_in_cycle,
                   fma_latency, kStreamedVectorCycles * vectors}) +
         kLoopCycles + kOperandCycles * (pixels + vectors);
}

/// One register holds the input's element, and one each vector of weights.
int64_t most_tile_pixels(int64_t vectors, const Target& target, int64_t spare_registers) {
  return std::min<int64_t>((target.vector_registers() - 1 - spare_registers) / vectors - 1, 16);
}

int64_t padded_depth(int64_t depth, int64_t width) {
  const int64_t floats = round_up(depth, width);
  // A pitch of many cache lines would put a tile's pixels into the same few cache sets.
  return floats % 128 == 0 ? floats + 16 : floats;
}

std::vector<int64_t> part_sizes(int64_t extent, int64_t unit) {
  const int64_t units = ceil_div(extent, unit);
  std::vector<int64_t> sizes;
  for (int64_t parts = 1; sizes.empty() || sizes.back() > unit; parts += 1 + parts / 4) {
    const int64_t size = ceil_div(units, parts) * unit;
    if (sizes.empty() || size < sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

}  // namespace ocellus::opencl
