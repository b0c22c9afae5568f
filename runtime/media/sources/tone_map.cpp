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

/// For what is not negative. lround() would be a call in the innermost loop.
int nearest(float x) { return static_cast<int>(x + 0.5F); }  // NOLINT(bugprone-incorrect-roundings)

/// A function on 0..1.
class Curve {
 public:
  template <class Formula>
  explicit Curve(const Formula& formula) {
    for (int i = 0; i <= kSteps; ++i)
      values_[i] = static_cast<float>(formula(static_cast<double>(i) / kSteps));
  }

  float operator()(float x) const { return values_[std::clamp(nearest(x * kSteps), 0, kSteps)]; }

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
  Curve level_by_root{[](double root) { return 255 * std::pow(root, 2 / 2.4); }};
};

class ToneMapper {
 public:
  ToneMapper(const AVFrame& frame, const FrameSource& colours)
      : to_light_(frame.color_trc == AVCOL_TRC_ARIB_STD_B67 ? curves().hlg_to_light
                                                            : curves().pq_to_light),
        to_level_(curves().level_by_root),
        shares_(shares_in_luma<float>(colours.matrix)),
        by_green_share_(1 / (1 - shares_.first - shares_.second)),
        is_full_(colours.range == YuvRange::Full),
        is_wide_(frame.color_primaries == AVCOL_PRI_BT2020 ||
                 frame.color_primaries == AVCOL_PRI_UNSPECIFIED) {
    for (int luma = 0; luma < kCodes; ++luma) greys_[luma] = colour(luma, kNeutral, kNeutral)[0];
  }

  /// Colour is worked out once for the four pixels that share their chroma, from their mean luma.
  /// Each pixel then differs from that as its grey does from the mean's.
  void map_row_pair(const AVFrame& frame, int pair, AVFrame& result) const {
    const std::array<int, 2> rows = {2 * pair, std::min(2 * pair + 1, frame.height - 1)};
    const auto row = [](const AVFrame& own, int plane, std::ptrdiff_t number) {
      return own.data[plane] + number * own.linesize[plane];
    };
    const auto words = [&](int plane, int number) {
      return reinterpret_cast<const std::uint16_t*>(row(frame, plane, number));
    };
    const std::array from = {words(0, rows[0]), words(0, rows[1]), words(1, pair), words(2, pair)};
    const std::array to = {row(result, 0, rows[0]), row(result, 0, rows[1]), row(result, 1, pair),
                           row(result, 2, pair)};
    for (int x = 0, width = frame.width; x < width; x += 2) {
      const int next = std::min(x + 1, width - 1);
      const std::array<int, 4> lumas = {from[0][x] % kCodes, from[0][next] % kCodes,
                                        from[1][x] % kCodes, from[1][next] % kCodes};
      const int mean = (lumas[0] + lumas[1] + lumas[2] + lumas[3] + 2) / 4;
      const auto [luma, blue, red] = colour(mean, from[2][x / 2], from[3][x / 2]);
      const int shift = luma - greys_[mean];
      to[0][x] = clamped(greys_[lumas[0]] + shift);
      to[0][next] = clamped(greys_[lumas[1]] + shift);
      to[1][x] = clamped(greys_[lumas[2]] + shift);
      to[1][next] = clamped(greys_[lumas[3]] + shift);
      to[2][x / 2] = clamped(blue);
      to[3][x / 2] = clamped(red);
    }
  }

 private:
  static constexpr int kCodes = 1024;
  static constexpr int kNeutral = 512;

  static const ToneCurves& curves() {
    static const ToneCurves all;
    return all;
  }

  static std::uint8_t clamped(int level) { return std::clamp(level, 0, 255); }

  /// From Y, U and V of 10 bits to those of 8.
  std::array<int, 3> colour(int y, int u, int v) const {
    const float luma = is_full_ ? static_cast<float>(y) * (1.0F / 1023)
                                : static_cast<float>(y - 64) * (1.0F / 876);
    const float chroma_step = is_full_ ? 2.0F / 1023 : 2.0F / 896;
    const float red = static_cast<float>(v - kNeutral) * chroma_step * (1 - shares_.first);
    const float blue = static_cast<float>(u - kNeutral) * chroma_step * (1 - shares_.second);
    const float r = to_light_(luma + red);
    const float g =
        to_light_(luma - (red * shares_.first + blue * shares_.second) * by_green_share_);
    const float b = to_light_(luma + blue);
    // From BT.2020's primaries to BT.709's, by BT.2407.
    const std::array<float, 3> light = {is_wide_ ? 1.6605F * r - 0.5876F * g - 0.0728F * b : r,
                                        is_wide_ ? -0.1246F * r + 1.1329F * g - 0.0083F * b : g,
                                        is_wide_ ? -0.0182F * r - 0.1006F * g + 1.1187F * b : b};
    // One factor for the three channels keeps the hue.
    const float peak = std::max(light[0], std::max(light[1], light[2]));
    const float excess = peak - kKnee;
    const float gain =
        excess > 0 ? (kKnee + (1 - kKnee) * excess / (excess + 1 - kKnee)) / peak : 1;
    const auto level = [&](int i) { return to_level_(std::sqrt(std::max(light[i] * gain, 0.0F))); };
    constexpr float kRed = shares_in_luma<float>(YuvMatrix::Bt709).first;
    constexpr float kBlue = shares_in_luma<float>(YuvMatrix::Bt709).second;
    const std::array levels = {level(0), level(1), level(2)};
    const float grey = kRed * levels[0] + (1 - kRed - kBlue) * levels[1] + kBlue * levels[2];
    return {nearest(grey), nearest(128 + (levels[2] - grey) * (0.5F / (1 - kBlue))),
            nearest(128 + (levels[0] - grey) * (0.5F / (1 - kRed)))};
  }

  const Curve& to_light_;
  const Curve& to_level_;
  std::pair<float, float> shares_;
  float by_green_share_;
  bool is_full_;
  bool is_wide_;
  std::array<int, kCodes> greys_{};
};

}  // namespace

bool is_hdr(const AVFrame& frame) {
  return frame.color_trc == AVCOL_TRC_ARIB_STD_B67 || frame.color_trc == AVCOL_TRC_SMPTE2084;
}

void tone_map(const AVFrame& frame, const FrameSource& colours, std::int64_t threads,
              AVFrame& result) {
  const ToneMapper mapper(frame, colours);
  parallel_for((frame.height + 1) / 2, threads,
               [&](size_t pair) { mapper.map_row_pair(frame, static_cast<int>(pair), result); });
  result.colorspace = AVCOL_SPC_BT709;
  result.color_range = AVCOL_RANGE_JPEG;
}

}  // namespace ocellus::media
