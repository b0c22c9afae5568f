// Schedules of a Contract: plain data, which the kernel templates take as constants.
#pragma once

#include "backends/opencl/codegen/target.h"
#include "graph/primitives/program.h"

namespace ocellus::opencl {

/// For CPUs: kernels/contract_staged.cl.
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
  bool prefetches = false;  ///< The next block of weights.

  /// Floats from one staged pixel to the next.
  int64_t pitch(const Contract& contract) const;
  int64_t blocks(const Contract& contract) const {
    return ceil_div(contract.channels, width * tile_vectors);
  }
  int64_t items(const Contract& contract) const;
};

/// For GPUs: kernels/contract_tiled.cl.
struct TiledSchedule {
  int64_t width = 1;
  int64_t depth_width = 1;
  // The register tile.
  int64_t tile_pixels = 1;
  int64_t tile_vectors = 1;
  // The work-group, in items along the channels, the pixels and the reduction.
  int64_t group_vectors = 1;
  int64_t group_pixels = 1;
  int64_t slices = 1;

  int64_t group_size() const { return group_vectors * group_pixels * slices; }
  int64_t groups(const Contract& contract) const;
};

/// For both: kernels/contract_depthwise.cl.
struct DepthwiseSchedule {
  int64_t width = 1;  ///< Groups in a vector.
  int64_t tile_columns = 1;
  // One item's share.
  int64_t item_rows = 1;
  int64_t item_tiles = 1;
  int64_t item_vectors = 1;
  int64_t group_size = 1;

  int64_t items(const Contract& contract) const;
};

/// None if even one pixel's window is too large to stage.
std::optional<StagedSchedule> choose_staged(const Contract& contract, const Target& target);
TiledSchedule choose_tiled(const Contract& contract, const Target& target);
DepthwiseSchedule choose_depthwise(const Contract& contract, const Target& target);

}  // namespace ocellus::opencl
