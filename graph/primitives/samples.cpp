#include "graph/primitives/samples.h"

#include <algorithm>

namespace ocellus {
namespace {

/// In this one every argument that may be 0 is.
constexpr size_t kEmptySample = 9;

/// Most keep something of the present value, since a model may need a multiple of 32, say, or two
/// sizes in some ratio. The others are small or odd, so that little is assumed by accident.
int64_t imagine_near(int64_t present, size_t sample, std::minstd_rand& random) {
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  if (sample <= 3) return present + 64 * up_to(4 * static_cast<int64_t>(sample));
  switch (sample) {
    case 4: return 2 * present;
    case 5: return 3 * present;
    case 6: return present + 960;
    case 7: return 32 * up_to(2);
    case 8: return 32 * up_to(20);
    case 9: return 1 + up_to(3);
    case 10: return 1 + up_to(20);
    case 11: return 20 + up_to(100);
    case 12: return 1 + up_to(present);
    case 13: return 100 + up_to(3000);
    case 14: return present + 1;
    case 15: return 2;
    case 16: return std::min(16 * present, kMaxElements);
    default: return 1;
  }
}

}  // namespace

int64_t imagine(const Sizes::Argument& argument, size_t position, size_t sample,
                std::minstd_rand& random) {
  using Kind = Sizes::Argument::Kind;
  const int64_t present = argument.present;
  const int64_t least = argument.kind == Kind::InputExtent ? 2
                        : argument.kind == Kind::Extent    ? 0
                                                           : -kMaxElements / 4;
  if (sample == 0 || !argument.is_open || present < least || present > kMaxElements / 4)
    return present;
  if (argument.kind != Kind::InputExtent && sample == kEmptySample) return 0;
  // Counts from data are often small, each by itself. So that no two look alike at the low end, the
  // bits of an argument's position say in which of these samples it is 1.
  constexpr std::array<size_t, 6> kMixedSamples = {1, 2, 7, 8, 11, 12};
  const auto bit = std::ranges::find(kMixedSamples, sample) - kMixedSamples.begin();
  if (argument.kind != Kind::InputExtent && bit < std::ssize(kMixedSamples) &&
      (position >> bit) % 2 == 1)
    return 1;
  return present < 0 ? -imagine_near(-present, sample, random)
                     : imagine_near(std::max<int64_t>(present, 1), sample, random);
}

}  // namespace ocellus
