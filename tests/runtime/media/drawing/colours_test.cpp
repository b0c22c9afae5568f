#include <numbers>

#include "tests/runtime/media/drawing/drawn.h"

namespace ocellus::testing {
namespace {

using Lab = std::array<double, 3>;

/// CIE XYZ of an sRGB colour, with white at 1, 1, 1.
std::array<double, 3> tristimulus_of(const Rgb& colour) {
  const auto light = [&](int i) {
    const double level = colour[i] / 255.0;
    return level > 0.04045 ? std::pow((level + 0.055) / 1.055, 2.4) : level / 12.92;
  };
  const auto mix = [&](double r, double g, double b) {
    return (r * light(0) + g * light(1) + b * light(2)) / (r + g + b);
  };
  return {mix(0.4124, 0.3576, 0.1805), mix(0.2126, 0.7152, 0.0722), mix(0.0193, 0.1192, 0.9505)};
}

Lab lab_of(const Rgb& colour) {
  const auto f = [](double t) { return t > 0.008856 ? std::cbrt(t) : 7.787 * t + 16.0 / 116; };
  const auto [x, y, z] = tristimulus_of(colour);
  return {116 * f(y) - 16, 500 * (f(x) - f(y)), 200 * (f(y) - f(z))};
}

/// About 2 is just noticeable, and black and white are 100 apart.
double ciede2000(const Lab& p, const Lab& q) {
  constexpr double kDegree = std::numbers::pi / 180;
  const auto vivid = [](double c) { return std::sqrt(1 / (1 + std::pow(25 / c, 7))); };
  const double stretch = 1.5 - vivid((std::hypot(p[1], p[2]) + std::hypot(q[1], q[2])) / 2) / 2;
  const double c1 = std::hypot(p[1] * stretch, p[2]);
  const double c2 = std::hypot(q[1] * stretch, q[2]);
  const double h1 = std::atan2(p[2], p[1] * stretch) / kDegree;
  const double turn = std::remainder(std::atan2(q[2], q[1] * stretch) / kDegree - h1, 360);
  const double h = std::fmod(h1 + turn / 2 + 360, 360);
  const double c = (c1 + c2) / 2;
  const double l = std::pow((p[0] + q[0]) / 2 - 50, 2);
  const auto cosine = [&](double degrees) { return std::cos(degrees * kDegree); };
  const double t = 1 - 0.17 * cosine(h - 30) + 0.24 * cosine(2 * h) + 0.32 * cosine(3 * h + 6) -
                   0.2 * cosine(4 * h - 63);
  const double x = (q[0] - p[0]) / (1 + 0.015 * l / std::sqrt(20 + l));
  const double y = (c2 - c1) / (1 + 0.045 * c);
  const double z = 2 * std::sqrt(c1 * c2) * std::sin(turn / 2 * kDegree) / (1 + 0.015 * c * t);
  const double blue = std::sin(60 * kDegree * std::exp(-std::pow((h - 275) / 25, 2)));
  return std::sqrt(x * x + y * y + z * z - 2 * vivid(c) * blue * y * z);
}

TEST(DrawnColours, NeighbouringAndCommonClassesAreFarApart) {
  // The first pair of Sharma, Wu and Dalal's test data.
  ASSERT_NEAR(ciede2000({50, 2.6772, -79.7751}, {50, 0, -82.7485}), 2.0425, 1e-4);
  const media::Painter painter;
  std::vector<Lab> colours;
  for (int index = 0; index < 80; ++index) {
    media::Result result = blank_result(64, 64);
    add_found(result, {10, 30, 50, 60}, "a", index);
    colours.push_back(lab_of(rgb_at(painter.draw(result), 10, 50)));
  }
  const auto expect_apart = [&](const std::vector<int>& classes, double least) {
    for (const int a : classes) {
      for (const int b : classes)
        EXPECT_TRUE(a == b || ciede2000(colours[a], colours[b]) > least) << a << " and " << b;
    }
  };
  expect_apart({0, 1, 2, 3, 5, 7}, 30);  // A person, bicycle, car, motorcycle, bus and truck.
  expect_apart({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 20);
  for (int a = 0; a < 80; ++a) {
    for (int b = a + 1; b < std::min(a + 23, 80); ++b) expect_apart({a, b}, b == a + 1 ? 35 : 14);
  }
}

TEST(DrawnColours, TextHasTheContrastThatWcagAsksOnEveryPatch) {
  const media::Painter painter;
  for (int index = 0; index < 23; ++index) {
    media::Result result = blank_result(160, 120);
    add_found(result, {10, 40, 150, 110}, "██", index);
    const media::Frame drawn = painter.draw(result);
    const double patch = tristimulus_of(rgb_at(drawn, 10, 32))[1] + 0.05;
    const double text = tristimulus_of(rgb_at(drawn, 16, 32))[1] + 0.05;
    EXPECT_GE(std::max(patch / text, text / patch), 4.5) << index;
  }
}

/// Shapes with soft edges, at odd places and over the last row and column, none on another.
media::Result odd_scene(int64_t width, FrameSource source) {
  media::Result result = blank_result(width, 75, source);
  add_found(result, {10, 30, 41, 51}, "");
  add_found(result, {-9, -9, -8, -8}).trail = {{60, 30}, {120, 90}, {120, 20}, {90, 25}};
  return result;
}

TEST(DrawnColours, YuvPlanesAreTheRgbPictureInTheFramesMatrixAndRange) {
  struct Case {
    FrameSource source;
    Rgb blue;  ///< kPersonBlue as Y, U and V, by the ITU's formulas.
  };
  const Case cases[] = {{{PixelFormat::I420, YuvMatrix::Bt601, YuvRange::Limited}, {81, 217, 80}},
                        {{PixelFormat::Nv12, YuvMatrix::Bt709, YuvRange::Limited}, {81, 213, 86}},
                        {{PixelFormat::Nv21, YuvMatrix::Bt2020, YuvRange::Full}, {69, 227, 81}}};
  const media::Painter painter;
  const media::Frame rgb = painter.draw(odd_scene(101, {}));
  const auto part = [&](int x, int y) {
    return (rgb_at(rgb, std::min(x, 100), std::min(y, 74))[2] - kGround) / (255.0 - kGround);
  };
  for (const auto& [source, blue] : cases) {
    const media::Frame yuv = painter.draw(odd_scene(101, source));
    ASSERT_EQ(yuv.source, source);
    for (int y = 0; y < 75; ++y) {
      for (int x = y < 30 ? 86 : 0; x < 101; ++x) {
        ASSERT_NEAR(level_at(yuv.planes[0], x, y), std::lerp(kGround, blue[0], part(x, y)), 1);
        if (x % 2 != 0 || y % 2 != 0) continue;
        const double mean = (part(x, y) + part(x + 1, y) + part(x, y + 1) + part(x + 1, y + 1)) / 4;
        for (const int i : {1, 2}) {
          const int level = source.format == PixelFormat::I420
                                ? level_at(yuv.planes[i], x / 2, y / 2)
                                : level_at(yuv.planes[1], x / 2, y / 2,
                                           source.format == PixelFormat::Nv12 ? i - 1 : 2 - i);
          ASSERT_NEAR(level, std::lerp(kGround, blue[i], mean), 1.2) << x << ", " << y;
        }
      }
    }
  }
}

TEST(DrawnColours, BgrIsRgbReversed) {
  const media::Painter painter;
  const media::Frame rgb = painter.draw(odd_scene(101, {}));
  media::Frame bgr = painter.draw(odd_scene(101, {PixelFormat::Bgr}));
  const auto* red = static_cast<const std::uint8_t*>(bgr.planes[0].data()) + 2;
  EXPECT_TRUE(identical(Tensor(TensorView(red, {1, 75, 101, 3}, {0, 303, 3, -1})), rgb.planes[0]));
}

TEST(DrawnColours, PlanesMayHaveAnyStridesAndTheCopyOutlivesThem) {
  media::Frame drawn;
  {
    // Bottom up, with padded rows and pixels.
    const std::vector<std::uint8_t> bytes = {1, 2, 3, 0, 4,  5,  6,  0, 0,
                                             7, 8, 9, 0, 10, 11, 12, 0, 0};
    media::Result result;
    result.frame.planes = {TensorView(&bytes[9], {1, 2, 2, 3}, {0, -9, 4, 1})};
    drawn = media::Painter().draw(result);
  }
  EXPECT_EQ(to_doubles(drawn.planes[0]), (Values{7, 8, 9, 10, 11, 12, 1, 2, 3, 4, 5, 6}));
}

TEST(DrawnColours, GreyBecomesRgbAndPackedYuvBecomesI420) {
  const auto copy_of = [](FrameSource source, const Shape& shape, const Values& bytes) {
    media::Result result;
    result.frame = {{make_tensor(DataType::U8, shape, bytes)}, source};
    const media::Frame drawn = media::Painter().draw(result);
    Values all;
    for (const TensorView& plane : drawn.planes)
      std::ranges::copy(to_doubles(plane), std::back_inserter(all));
    return std::pair(drawn.source.format, all);
  };
  EXPECT_EQ(copy_of({PixelFormat::Grey}, {1, 1, 2, 1}, {16, 235}),
            std::pair(PixelFormat::Rgb, Values{16, 16, 16, 235, 235, 235}));
  EXPECT_EQ(copy_of({.format = PixelFormat::Grey, .is_limited_grey = true}, {1, 1, 2, 1}, {9, 235}),
            std::pair(PixelFormat::Rgb, Values{0, 0, 0, 255, 255, 255}));
  const std::pair planar(PixelFormat::I420, Values{1, 2, 3, 4, 5, 6, 20, 50, 120, 150});
  EXPECT_EQ(
      copy_of({PixelFormat::Yuyv}, {1, 3, 2, 2}, {1, 10, 2, 110, 3, 30, 4, 130, 5, 50, 6, 150}),
      planar);
  EXPECT_EQ(
      copy_of({PixelFormat::Uyvy}, {1, 3, 2, 2}, {10, 1, 110, 2, 30, 3, 130, 4, 50, 5, 150, 6}),
      planar);
}

TEST(DrawnColours, PlanesThatAreNotTheFormatsAreRefused) {
  const media::Painter painter;
  media::Result result = blank_result(8, 8, {PixelFormat::I420});
  const auto draw = [&] { painter.draw(result); };
  result.frame.planes[2] = filled({1, 4, 3, 1}, 0, DataType::U8);
  EXPECT_TRUE(fails_with(draw, {"plane 2", "[1, 4, 4, 1]"}));
  result.frame.planes.pop_back();
  EXPECT_TRUE(fails_with(draw, {"2 plane(s), not 3"}));
  result.frame = {.error = "a.png is cut short"};
  EXPECT_TRUE(fails_with(draw, {"a.png is cut short"}));
  result = blank_result(3, 2, {PixelFormat::Yuyv});
  EXPECT_TRUE(fails_with(draw, {"even width"}));
}

}  // namespace
}  // namespace ocellus::testing
