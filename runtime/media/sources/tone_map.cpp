#include "runtime/media/sources/tone_map.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/base/thread_pool.h"
#include "runtime/media/pictures/luma.h"

namespace ocellus::media {
namespace {

// The curves are those of ITU-R BT.2100, and the reference white that of BT.2408.
constexpr double kWhiteNits = 203;
constexpr double kHlgPeakNits = 1000;
/// Light up to this share of white is kept as it is. White then comes out at level 250.
constexpr float kKnee = 0.9F;

/// A function on 0..1.
class Curve {
 public:
  template <class Formula>
  explicit Curve(const Formula& formula) {
    for (int i = 0; i <= kSteps; ++i)
      values_[i] = static_cast<float>(formula(static_cast<double>(i) / kSteps));
  }

  float operator()(float x) const {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): the index is clamped.
    return values_[std::clamp(static_cast<int>(x * kSteps + 0.5F), 0, kSteps)];
  }

 private:
  static constexpr int kSteps = 4095;
  std::array<float, kSteps + 1> values_{};
};

/// Light is in units of white.
struct ToneCurves {
  Curve pq_to_light{[](double signal) {
    const double p = std::pow(signal, 1 / 78.84375);
    const double ratio = std::max(p - 0.8359375, 0.0) / (18.8515625 - 18.6875 * p);
    return std::pow(ratio, 1 / 0.1593017578125) * 10000 / kWhiteNits;
  }};
  /// The display's gamma of 1.2 goes to each channel, and not to the luminance, as in FFmpeg's
  /// zscale. That leaves the colours as an ordinary camera would record the scene.
  Curve hlg_to_light{[](double signal) {
    const double scene = signal <= 0.5
                             ? signal * signal / 3
                             : (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
    return std::pow(scene, 1.2) * kHlgPeakNits / kWhiteNits;
  }};
  /// For a display of BT.1886, whose gamma is 2.4. It is steep near black, so it takes
  /// the light's square root.
  Curve level_by_root{[](double root) { return std::round(255 * std::pow(root, 2 / 2.4)); }};
};

void tone_map_row(const AVFrame& frame, const FrameSource& colours, int y, std::uint8_t* rgb) {
  static const ToneCurves curves;
  const auto [red_share, blue_share] = shares_in_luma<float>(colours.matrix);
  const float by_green_share = 1 / (1 - red_share - blue_share);
  const bool is_full = colours.range == YuvRange::Full;
  const float black = is_full ? 0 : 64;
  const float luma_step = 1.0F / (is_full ? 1023 : 876);
  const float chroma_step = 2.0F / (is_full ? 1023 : 896);
  const bool is_hlg = frame.color_trc == AVCOL_TRC_ARIB_STD_B67;
  const bool is_wide =
      frame.color_primaries == AVCOL_PRI_BT2020 || frame.color_primaries == AVCOL_PRI_UNSPECIFIED;
  const Curve& to_light = is_hlg ? curves.hlg_to_light : curves.pq_to_light;
  const auto row = [&](int plane, std::ptrdiff_t number) {
    return reinterpret_cast<const std::uint16_t*>(frame.data[plane] +
                                                  number * frame.linesize[plane]);
  };
  const std::uint16_t* lumas = row(0, y);
  const std::uint16_t* blues = row(1, y / 2);
  const std::uint16_t* reds = row(2, y / 2);
  for (int x = 0, width = frame.width; x < width; ++x, rgb += 3) {
    const float luma = (static_cast<float>(lumas[x]) - black) * luma_step;
    const float red = static_cast<float>(reds[x >> 1] - 512) * chroma_step * (1 - red_share);
    const float blue = static_cast<float>(blues[x >> 1] - 512) * chroma_step * (1 - blue_share);
    const float r = to_light(luma + red);
    const float g = to_light(luma - (red * red_share + blue * blue_share) * by_green_share);
    const float b = to_light(luma + blue);
    // From BT.2020's primaries to BT.709's, by BT.2407.
    const std::array<float, 3> light = {is_wide ? 1.6605F * r - 0.5876F * g - 0.0728F * b : r,
                                        is_wide ? -0.1246F * r + 1.1329F * g - 0.0083F * b : g,
                                        is_wide ? -0.0182F * r - 0.1006F * g + 1.1187F * b : b};
    // One factor for the three channels keeps the hue.
    const float peak = std::max(light[0], std::max(light[1], light[2]));
    const float excess = peak - kKnee;
    const float gain =
        excess > 0 ? (kKnee + (1 - kKnee) * excess / (excess + 1 - kKnee)) / peak : 1;
    for (int i = 0; i < 3; ++i) {
      rgb[i] = static_cast<std::uint8_t>(
          curves.level_by_root(std::sqrt(std::max(light[i] * gain, 0.0F))));
    }
  }
}

}  // namespace

bool is_hdr(const AVFrame& frame) {
  return frame.color_trc == AVCOL_TRC_ARIB_STD_B67 || frame.color_trc == AVCOL_TRC_SMPTE2084;
}

void tone_map(const AVFrame& frame, const FrameSource& colours, std::int64_t threads,
              std::uint8_t* rgb) {
  parallel_for(frame.height, threads, [&](size_t y) {
    tone_map_row(frame, colours, static_cast<int>(y), rgb + y * frame.width * 3);
  });
}

}  // namespace ocellus::media
