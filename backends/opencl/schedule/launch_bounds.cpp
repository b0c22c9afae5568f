#include "backends/opencl/schedule/launch_bounds.h"

#include "graph/primitives/cost.h"

namespace ocellus::opencl {

bool wants_chain(const Work& work) {
  const Target& target = work.target;
  const Primitive& primitive = work.primitive;
  if (!target.chains() || target.has_cpu_style() || primitive.is_special() ||
      target.device.max_group_size < kChainGroupSize)
    return false;
  const CostModel costs = traits_of(target).costs;
  // With so few items on a compute unit, a step reaches about half of the bandwidth.
  const double seconds =
      std::max(2 * estimate_traffic(work.program, primitive) / costs.bytes_per_second,
               estimate_operations(primitive) / costs.operations_per_second /
                   (is_on_tensor_cores(work) ? 3 : 1));
  return seconds <= 2 * costs.launch_seconds;
}

}  // namespace ocellus::opencl
