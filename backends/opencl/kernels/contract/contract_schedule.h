// Schedules of a Contract: plain data, which the kernel templates take as constants.
#pragma once

#include "backends/opencl/driver/target.h"
#include "graph/primitives/program.h"

namespace ocellus::opencl {

/// Floats from one staged pixel to the next.
int64_t padded_depth(int64_t depth, int64_t width);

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
  int64_t chunks = 1;       ///< Equal parts of the depth, in whole vectors.

  int64_t pitch(const Contract& contract) const {
    return padded_depth(contract.depth / chunks, depth_width);
  }
  int64_t blocks(const Contract& contract) const {
    return ceil_div(contract.channels, width * tile_vectors);
  }
  int64_t items(const Contract& contract) const;
};

/// For CPUs: kernels/contract_winograd.cl. It takes 4x4 tiles of outputs where the others take
/// pixels.
struct WinogradSchedule {
  int64_t width = 1;
  // The register tile.
  int64_t tile_pixels = 1;
  int64_t tile_vectors = 1;
  // One item's share.
  int64_t item_tiles = 1;
  int64_t item_blocks = 1;

  static int64_t tiles(const Contract& contract) {
    return contract.batch * ceil_div(contract.rows.output, 4) *
           ceil_div(contract.columns.output, 4);
  }
  int64_t blocks(const Contract& contract) const {
    return ceil_div(contract.channels, width * tile_vectors);
  }
  int64_t items(const Contract& contract) const {
    return ceil_div(tiles(contract), item_tiles) * ceil_div(blocks(contract), item_blocks);
  }
};

/// For NVIDIA's GPUs: kernels/contract_tensor_cores.cl.
struct TensorCoreSchedule {
  // One warp's strips of 16 pixels, and blocks of 32 channels.
  int64_t tile_strips = 1;
  int64_t tile_blocks = 1;
  // The work-group, in warps along the pixels, the channels and the reduction.
  int64_t group_strips = 1;
  int64_t group_blocks = 1;
  int64_t slices = 1;
  int64_t stages = 1;  ///< Steps whose operands are in registers at once.

  int64_t warps() const { return group_strips * group_blocks * slices; }
  int64_t groups(const Contract& contract) const;
  int64_t local_bytes() const { return slices > 1 ? 2048 * tile_blocks * warps() : 0; }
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
  bool stages_input = false;  ///< In local memory.

  int64_t local_bytes(const Contract& contract) const;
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

using ContractSchedule = std::variant<StagedSchedule, WinogradSchedule, TiledSchedule,
                                      TensorCoreSchedule, DepthwiseSchedule>;

enum class Weights : std::uint8_t { Computed, Constant, Quantised };

// Up to `count` schedules, and at least one. The likeliest to be the fastest comes first.
std::vector<ContractSchedule> cpu_schedules(const Contract& contract, Weights weights,
                                            const Target& target, size_t count);
std::vector<ContractSchedule> gpu_schedules(const Contract& contract, const Target& target,
                                            size_t count);

bool uses_tensor_cores(const Contract& contract, const Target& target);
/// Whether its input is a sum itself.
inline bool has_dear_input(const Contract& contract) { return contract.input->bound != 0; }

/// Schedules, each with an estimate of its time.
class Ranking {
 public:
  void add(double cost, const ContractSchedule& schedule) { entries_.emplace_back(cost, schedule); }
  bool is_empty() const { return entries_.empty(); }
  std::vector<ContractSchedule> best(size_t count);

 private:
  std::vector<std::pair<double, ContractSchedule>> entries_;
};

}  // namespace ocellus::opencl
