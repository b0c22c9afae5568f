// Which key points are joined, and in which colours.
#pragma once

#include <span>

#include "runtime/media/drawing/colours.h"

namespace ocellus::media {

constexpr std::size_t kHandPoints = 21;

struct Skeleton {
  std::span<const std::pair<std::size_t, std::size_t>> limbs;
  /// Of the limb between two points. A point has that of the limb from it to itself.
  Colour (*colour_of)(std::size_t from, std::size_t to);
};

/// COCO's body for 17 points, and a hand for 21.
std::optional<Skeleton> skeleton_for(std::size_t points);

}  // namespace ocellus::media
