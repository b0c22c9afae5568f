#include "backends/opencl/schedule/launch_bounds.h"

#include "graph/primitives/cost.h"

namespace ocellus::opencl {
namespace {

/// Of a stage of a GPU's persistent kernel: link/work_queue.cl. The reserve holds the table of
/// stages. Local memory past the limit would take the room of the cache that other stages need.
constexpr LaunchBounds kStageBounds = {.group_size = kFullGroupSize,
                                       .most_resident_groups = 1,
                                       .reserved_local_bytes = kMostReservedLocalBytes,
                                       .most_local_bytes = 128 << 10,
                                       .shares_caches = true};

/// Whether it is so brief that a launch of its own would be a good part of its time.
bool suits_persistent_kernel(const Work& work) {
  // With so few items on a compute unit, a stage reaches about half of the bandwidth.
  constexpr double kStageBandwidthShare = 0.5;
  constexpr double kTensorCoreSpeedup = 3;
  constexpr double kAttentionSpeedup = 5;
  // On the GPU of kernels/contraction/gpu_model.h, a larger product of halves gains more from a
  // launch's larger tiles than that costs.
  constexpr double kLongestStageInLaunches = 2;
  constexpr double kLongestStageOfHalves = 1.2;
  const Target& target = work.target;
  const Primitive& primitive = work.primitive;
  if (!target.has_persistent_kernels() || target.has_cpu_style() || primitive.is_special() ||
      target.device.groups.max_size < kFullGroupSize)
    return false;
  const CostModel costs = traits_of(target).costs;
  const bool has_halves = is_on_tensor_cores(work) && primitive.takes_halves();
  const double speedup = !is_on_tensor_cores(work)          ? 1
                         : primitive.attention() != nullptr ? kAttentionSpeedup
                                                            : kTensorCoreSpeedup;
  const double seconds = std::max(
      estimate_traffic(work.program, primitive) / kStageBandwidthShare / costs.bytes_per_second,
      estimate_operations(primitive) / costs.operations_per_second / speedup);
  return seconds <=
         (has_halves ? kLongestStageOfHalves : kLongestStageInLaunches) * costs.launch_seconds;
}

}  // namespace

LaunchBounds launch_bounds(const Work& work) {
  return suits_persistent_kernel(work) ? kStageBounds : LaunchBounds();
}

}  // namespace ocellus::opencl
