#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {

std::vector<Candidate> candidates_by_rule(const Target& target, size_t count,
                                          const std::function<Parameters(const Target&)>& rule) {
  std::vector<Candidate> candidates;
  const auto consider = [&](const Target& imagined) {
    if (candidates.size() == count) return;
    Candidate candidate{rule(imagined)};
    if (std::ranges::count(candidates, candidate.parameters, &Candidate::parameters) == 0)
      candidates.push_back(std::move(candidate));
  };
  consider(target);
  for (const int64_t factor : {2, 8, 64}) {
    Target smaller = target;
    smaller.device.groups.max_size =
        ceil_div(std::min<int64_t>(target.device.groups.max_size, 256), factor);
    smaller.device.floats.vector_width =
        std::max<int64_t>(target.device.floats.vector_width / factor, 4);
    smaller.quirks.hardware.stack_bytes =
        std::max<int64_t>(target.private_bytes() / factor, 1 << 10);
    consider(smaller);
    for (const int64_t units :
         {target.device.compute_units * factor, ceil_div(target.device.compute_units, factor)}) {
      Target other = target;
      other.device.compute_units = units;
      consider(other);
    }
  }
  return candidates;
}

}  // namespace ocellus::opencl
