#include "runtime/media/drawing/masks.h"

#include <algorithm>
#include <cmath>

#include "runtime/media/class_maps/cells.h"

namespace ocellus::media {
namespace {

constexpr double kMaskOpacity = 0.45;
constexpr int kWholeTap = 256;

/// A pixel of the canvas lies between a mask's samples `first` and `first + 1`.
struct MaskTap {
  int first;
  int weight;  ///< Of the second, below kWholeTap.
};

/// For the pixels from `begin` up to `end` of an axis that has `pixels`, and `samples` in the mask.
std::vector<MaskTap> mask_taps(int begin, int end, int pixels, std::int64_t samples) {
  const auto count = static_cast<double>(samples);
  std::vector<MaskTap> taps;
  for (int pixel = begin; pixel < end; ++pixel) {
    const double at = std::clamp((pixel + 0.5) * count / pixels - 0.5, 0.0, count - 1);
    const std::int64_t fixed = std::llrint(at * kWholeTap);
    taps.push_back({static_cast<int>(fixed / kWholeTap), static_cast<int>(fixed % kWholeTap)});
  }
  return taps;
}

/// A copy of part of a mask.
struct MaskPart {
  Rectangle place;
  std::vector<std::uint8_t> levels;

  /// From `place.left` on.
  std::uint8_t* row(int y) { return &levels[static_cast<size_t>(y - place.top) * place.width()]; }
};

/// `place` overlaps the mask, whose edges are repeated beyond it.
MaskPart part_of(const Tensor& mask, const Rectangle& place) {
  const auto height = static_cast<int>(mask.shape()[0]);
  const auto width = static_cast<int>(mask.shape()[1]);
  const int left = std::max(place.left, 0);
  const int right = std::min(place.right, width);
  const std::uint8_t* const levels = mask.values<std::uint8_t>().data();
  MaskPart part{place,
                std::vector<std::uint8_t>(static_cast<size_t>(place.width()) * place.height())};
  for (int y = place.top; y < place.bottom; ++y) {
    const std::uint8_t* from = levels + std::int64_t{std::clamp(y, 0, height - 1)} * width;
    std::uint8_t* to = std::fill_n(part.row(y), left - place.left, from[left]);
    to = std::copy(from + left, from + right, to);
    std::fill_n(to, place.right - right, from[right - 1]);
  }
  return part;
}

/// Blurs by 1, 2, 1 along each axis, which loses a sample all round. A sample keeps at least what
/// a corner does, 9/16, so that thin parts stay above the half at which the edge is drawn.
MaskPart rounded_off(MaskPart part) {
  const Rectangle place = part.place.grown(-1);
  const int width = place.width();
  MaskPart blurred{place, std::vector<std::uint8_t>(static_cast<size_t>(width) * place.height())};
  for (int y = place.top; y < place.bottom; ++y) {
    const std::uint8_t* above = part.row(y - 1);
    const std::uint8_t* own = part.row(y);
    const std::uint8_t* below = part.row(y + 1);
    std::uint8_t* to = blurred.row(y);
    const auto column = [&](int x) { return above[x] + 2 * own[x] + below[x]; };
    for (int x = 0; x < width; ++x) {
      const auto sum = static_cast<std::int16_t>(column(x) + 2 * column(x + 1) + column(x + 2));
      to[x] =
          static_cast<std::uint8_t>(std::max(sum, static_cast<std::int16_t>(9 * own[x + 1])) / 16);
    }
  }
  return blurred;
}

using Opacities = std::array<std::uint8_t, 256>;

/// Interpolates a row of samples at `taps`, whose pixels start at `left`. Only where two samples
/// differ is there work for each pixel. `first_taps[i]` is the first tap at sample i or later.
void append_stretched(Spans& spans, int y, int left, const std::vector<std::uint8_t>& samples,
                      const std::vector<MaskTap>& taps, const std::vector<int>& first_taps,
                      const Opacities& opacities) {
  const auto append = [&](int begin, int end, int level) {
    const int opacity = opacities[level];
    if (opacity == 0 || begin == end) return;
    if (!spans.empty() && spans.back().y == y && spans.back().right == left + begin &&
        spans.back().coverage == opacity) {
      spans.back().right = left + end;
    } else {
      spans.push_back({y, left + begin, left + end, opacity});
    }
  };
  for (size_t i = 0; i + 1 < samples.size(); ++i) {
    const size_t flat = i;
    while (i + 1 < samples.size() && samples[i + 1] == samples[flat]) ++i;
    append(first_taps[flat], first_taps[i], samples[flat]);
    if (i + 1 == samples.size()) break;
    for (int x = first_taps[i]; x < first_taps[i + 1]; ++x) {
      const int weight = taps[x].weight;
      append(x, x + 1, (samples[i] * (kWholeTap - weight) + samples[i + 1] * weight) / kWholeTap);
    }
  }
}

void tint(Canvas& canvas, const Tensor& mask, const Rectangle& box, bool rounds_off,
          const Opacities& opacities, const Colour& colour) {
  const Rectangle seen = box.within(canvas.bounds());
  if (seen.is_empty()) return;
  const std::vector<MaskTap> across =
      mask_taps(seen.left, seen.right, canvas.bounds().right, mask.shape()[1]);
  const std::vector<MaskTap> down =
      mask_taps(seen.top, seen.bottom, canvas.bounds().bottom, mask.shape()[0]);
  const Rectangle needed{across[0].first, down[0].first, across.back().first + 2,
                         down.back().first + 2};
  MaskPart part = rounds_off ? rounded_off(part_of(mask, needed.grown(1))) : part_of(mask, needed);
  std::vector<int> first_taps;
  for (int sample = needed.left; sample < needed.right; ++sample) {
    const auto first = std::ranges::lower_bound(across, sample, {}, &MaskTap::first);
    first_taps.push_back(static_cast<int>(first - across.begin()));
  }
  std::vector<std::uint8_t> samples(needed.width());
  Spans spans;
  for (int y = seen.top; y < seen.bottom; ++y) {
    const auto [first, weight] = down[y - seen.top];
    const std::uint8_t* upper = part.row(first);
    const std::uint8_t* lower = part.row(first + 1);
    std::uint8_t* to = samples.data();
    for (int x = 0, count = needed.width(); x < count; ++x) {
      const auto sum =
          static_cast<std::uint16_t>(upper[x] * (kWholeTap - weight) + lower[x] * weight);
      to[x] = static_cast<std::uint8_t>(sum / kWholeTap);
    }
    append_stretched(spans, y, seen.left, samples, across, first_taps, opacities);
    // The two rows of a chroma sample are painted together.
    if (y + 1 == seen.bottom || y % 32 == 31) {
      canvas.paint(spans, colour);
      spans.clear();
    }
  }
}

}  // namespace

void tint_by_levels(Canvas& canvas, const Tensor& mask, const Colour& colour) {
  Opacities opacities{};
  for (int level = 0; level < 256; ++level)
    opacities[level] = static_cast<std::uint8_t>(std::lrint(kMaskOpacity * level));
  tint(canvas, mask, canvas.bounds(), false, opacities, colour);
}

void tint_object(Canvas& canvas, const Tensor& mask, const Rectangle& box, const Colour& colour) {
  // Across a blurred edge the level rises by a half in one sample. The tint rises from nothing to
  // all within kEdgePixels.
  constexpr double kEdgePixels = 1.5;
  const double pixels_in_sample = std::sqrt(1.0 * canvas.bounds().right * canvas.bounds().bottom /
                                            static_cast<double>(mask.size()));
  const double steepness = std::max(1.0, 2 * pixels_in_sample / kEdgePixels);
  Opacities opacities{};
  for (int level = 0; level < 256; ++level) {
    const double covered = std::clamp(0.5 + (level / 255.0 - 0.5) * steepness, 0.0, 1.0);
    opacities[level] = static_cast<std::uint8_t>(std::lrint(255 * kMaskOpacity * covered));
  }
  tint(canvas, mask, box, true, opacities, colour);
}

void tint_classes(Canvas& canvas, const ClassMap& map) {
  // So many rows stay in the cache while each class is painted. The number is even, so that the two
  // rows of a chroma sample are painted together.
  constexpr int kRowsAtOnce = 32;
  const auto opacity = static_cast<int>(std::lrint(255 * kMaskOpacity));
  const int first_class = std::ranges::any_of(map.areas, is_background) ? 1 : 0;
  std::vector<Spans> spans;  // Of each class.
  const auto paint = [&] {
    for (int index = first_class; index < std::ssize(spans); ++index) {
      if (!spans[index].empty()) canvas.paint(spans[index], colour_in_map(index));
      spans[index].clear();
    }
  };
  for_each_band(map, [&](int top, int bottom, std::span<const ClassRun> runs) {
    for (int y = top; y < bottom; ++y) {
      if (y % kRowsAtOnce == 0) paint();
      for (const ClassRun& run : runs) {
        if (run.index >= std::ssize(spans)) spans.resize(run.index + 1);
        if (run.index >= first_class) spans[run.index].push_back({y, run.left, run.right, opacity});
      }
    }
  });
  paint();
}

}  // namespace ocellus::media
