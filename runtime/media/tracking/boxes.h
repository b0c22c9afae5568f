#pragma once

#include <ocellus/media/result.h>

#include <algorithm>
#include <cmath>

namespace ocellus::media {

struct CentredBox {
  Point centre;
  double width = 0;
  double height = 0;

  /// The longer side, which an occlusion from the side or from below changes least.
  double size() const { return std::max(width, height); }
};

/// Nothing for a box that is empty, or whose numbers are not those of a picture.
inline std::optional<CentredBox> usable_box(const Detected& detected) {
  constexpr double kFarthest = 1e9, kThinnest = 1e-6;
  const auto& [x0, y0, x1, y1] = detected.box;
  for (const double value : detected.box)
    if (!(std::abs(value) < kFarthest)) return std::nullopt;
  if (x1 - x0 < kThinnest || y1 - y0 < kThinnest) return std::nullopt;
  return CentredBox{{(x0 + x1) / 2, (y0 + y1) / 2}, x1 - x0, y1 - y0};
}

/// Intersection over union.
inline double box_overlap(const CentredBox& a, const CentredBox& b) {
  const auto shared = [](double apart, double first, double second) {
    return std::clamp((first + second) / 2 - std::abs(apart), 0.0, std::min(first, second));
  };
  const double both = shared(a.centre.x - b.centre.x, a.width, b.width) *
                      shared(a.centre.y - b.centre.y, a.height, b.height);
  return both / (a.width * a.height + b.width * b.height - both);
}

}  // namespace ocellus::media
