#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {

std::vector<Offer> offers_by_rule(const Target& target, size_t count, double cost,
                                  const std::function<Parameters(const Target&)>& rule) {
  std::vector<Offer> offers;
  const auto consider = [&](const Target& imagined) {
    if (offers.size() == count) return;
    Offer offer{cost, rule(imagined)};
    if (std::ranges::count(offers, offer.parameters, &Offer::parameters) == 0)
      offers.push_back(std::move(offer));
  };
  consider(target);
  for (const int64_t factor : {2, 8, 64}) {
    Target smaller = target;
    smaller.device.max_group_size =
        ceil_div(std::min<int64_t>(target.device.max_group_size, 256), factor);
    smaller.device.vector_width = std::max<int64_t>(target.device.vector_width / factor, 4);
    smaller.quirks.stack_bytes = std::max<int64_t>(target.private_bytes() / factor, 1 << 10);
    consider(smaller);
    for (const int64_t units :
         {target.device.compute_units * factor, ceil_div(target.device.compute_units, factor)}) {
      Target other = target;
      other.device.compute_units = units;
      consider(other);
    }
  }
  return offers;
}

}  // namespace ocellus::opencl
