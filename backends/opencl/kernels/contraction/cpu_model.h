// A model of a core and its caches, by which the CPU families rank their schedules. Its
// constants, and those of these families, are estimates for an x86 core with AVX2 or AVX-512.
#pragma once

#include "backends/opencl/schedule/family.h"

namespace ocellus::opencl {

/// About what a core's private cache holds besides the staged input.
constexpr int64_t kCachedWeightBytes = 384 << 10;

/// Cycles for one term of the reduction in a register tile, whose vectors have so many lanes.
double term_cycles(int64_t tile_pixels, int64_t tile_vectors, int64_t lanes);

/// Of a register tile that is `vectors` wide.
int64_t most_tile_pixels(int64_t vectors, const Target& target, int64_t spare_registers = 0);

/// Floats from one staged pixel to the next.
int64_t padded_depth(int64_t depth, int64_t width);

/// The distinct sizes, in whole `unit`s, of near-equal parts of `extent`.
std::vector<int64_t> part_sizes(int64_t extent, int64_t unit);

}  // namespace ocellus::opencl
