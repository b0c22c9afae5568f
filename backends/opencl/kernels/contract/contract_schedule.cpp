#include "backends/opencl/kernels/contract/contract_schedule.h"

#include <algorithm>

namespace ocellus::opencl {

int64_t padded_depth(int64_t depth, int64_t width) {
  const int64_t floats = round_up(depth, width);
  // A pitch of many cache lines would put a tile's pixels into the same few cache sets.
  return floats % 128 == 0 ? floats + 16 : floats;
}

int64_t StagedSchedule::items(const Contract& contract) const {
  return contract.batch * contract.groups * ceil_div(contract.rows.output, item_rows) *
         ceil_div(contract.columns.output, item_columns) * ceil_div(blocks(contract), item_blocks);
}

int64_t TiledSchedule::groups(const Contract& contract) const {
  return contract.groups * ceil_div(contract.pixels(), tile_pixels * group_pixels) *
         ceil_div(contract.channels, width * tile_vectors * group_vectors);
}

int64_t DepthwiseSchedule::items(const Contract& contract) const {
  return contract.batch * ceil_div(contract.rows.output, item_rows) *
         ceil_div(contract.columns.output, tile_columns * item_tiles) *
         ceil_div(contract.groups, width * item_vectors);
}

int64_t TiledSchedule::local_bytes(const Contract& contract) const {
  const int64_t sums = slices > 1 ? group_size() * tile_pixels * tile_vectors * width : 0;
  const int64_t inputs =
      group_pixels * tile_pixels * (round_up(contract.depth, depth_width) + depth_width);
  return 4 * std::max(sums, stages_input ? inputs : 0);
}

int64_t TensorCoreSchedule::groups(const Contract& contract) const {
  return contract.groups * ceil_div(contract.pixels(), 16 * tile_strips * group_strips) *
         ceil_div(contract.channels, 32 * tile_blocks * group_blocks);
}

bool uses_tensor_cores(const Contract& contract, const Target& target) {
  // A warp would compute a dear input for 16 pixels, and a deep layer has too few such strips.
  const bool starves = has_dear_input(contract) && contract.depth > 192;
  return target.has_tensor_cores && contract.takes_halves && !contract.is_depthwise() && !starves;
}

std::vector<ContractSchedule> Ranking::best(size_t count) {
  std::ranges::stable_sort(entries_, {}, [](const auto& entry) { return entry.first; });
  std::vector<ContractSchedule> schedules;
  for (size_t i = 0; i < std::min(count, entries_.size()); ++i)
    schedules.push_back(entries_[i].second);
  return schedules;
}

}  // namespace ocellus::opencl
