// What the planner knows of a device.
#pragma once

#include <cstdint>

namespace ocellus {

/// Approximate figures for the whole device. They decide what is worth fusing, and never a result.
/// The defaults are those of a modest GPU.
struct CostModel {
  double launch_seconds = 20e-6;
  double operations_per_second = 2e12;
  double loads_per_second = 1.3e11;  ///< Of elements that are mostly cached.
  double bytes_per_second = 1.3e11;
  /// A smaller tensor is still cached when the next kernel reads it.
  std::int64_t cache_bytes = 8 << 20;
  /// Where launches are expensive, a Contraction computes its input again for each block of this
  /// many output channels.
  std::int64_t staged_channels = 32;
  /// What one more small kernel adds to a run. In a persistent kernel it is less than a launch.
  double stage_seconds = 20e-6;
};

struct DeviceTraits {
  std::int64_t compute_units = 1;
  std::int64_t max_buffer_bytes = INT64_MAX;
  /// A GPU: a small kernel takes less time than its launch.
  bool launches_are_expensive = false;
  /// Whether a Contraction can compute its input once, and keep it in fast memory.
  bool stages_inputs = false;
  bool stores_halves = false;
  /// Whether an Attention is faster than the three kernels that it replaces, even where their
  /// scores would stay cached.
  bool fuses_attention = false;
  CostModel costs;
  /// A CPU: one core sorts or scatters sooner than all of them would by a parallel algorithm.
  bool takes_serial_forms = false;
  /// Its fast Contractions load 8 neighbouring depths at once.
  bool packs_pictures = false;
  /// How many products of integers one instruction adds to each i32 sum: 4 of a u8 and an i8, 2 of
  /// i16s, or else 1.
  std::int64_t dot_terms = 1;
  /// Whether a device that has 4 lacks 2.
  bool dots_only_bytes = false;
  /// Whether its bytes must both be i8.
  bool has_signed_dots = false;
  /// Its fast Contractions of bytes copy 16 neighbouring depths at once, whether u8 or i8.
  bool copies_bytes = false;
  /// Whether a primitive that may round its operands to f16 does so; and its partial sums.
  bool rounds_operands = false;
  bool sums_halves = false;
  /// Whether four warps multiply together, as on Hopper.
  bool has_warpgroups = false;
  bool has_doubles = true;
  /// Whether every Contraction copies its constant weights into an order of its own.
  bool packs_all_weights = false;

  /// Whether its Contractions run on tensor cores, which load both operands along the depth.
  bool takes_half_vectors() const { return rounds_operands && stores_halves; }
};

}  // namespace ocellus
