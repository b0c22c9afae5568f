#include <numbers>
#include <set>

#include "runtime/model_access.h"
#include "tests/runtime/media/drawing/drawn.h"

namespace ocellus::testing {
namespace {

media::Frame painted(const media::Result& result) { return media::Painter().draw(result); }

/// How much of a pixel is `colour`, by its blue.
double covered(const media::Frame& frame, int x, int y, const Rgb& colour = kPersonBlue) {
  return (rgb_at(frame, x, y)[2] - kGround) / static_cast<double>(colour[2] - kGround);
}

void add_output(media::Result& result, const std::string& name, const Tensor& tensor) {
  result.infos.push_back({name, tensor.type()});
  result.outputs.push_back(tensor);
}

Tensor mask_where(int64_t rows, int64_t columns, const std::function<bool(double, double)>& is_in) {
  Values levels;
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) levels.push_back(is_in(x + 0.5, y + 0.5) ? 255 : 0);
  }
  return make_tensor(DataType::U8, {rows, columns}, levels);
}

TEST(Drawing, ABoxIsASharpLineAroundItsEdgeAndTheFrameItselfStaysAsItWas) {
  media::Result result = blank_result(320, 240);
  result.frame.time = 1.5;
  add_found(result, {50.2, 59.9, 200, 180});
  const media::Frame drawn = painted(result);
  for (int y = 59; y < 240; ++y) {
    for (int x = 0; x < 320; ++x) {
      const bool is_within = x >= 49 && x < 201 && y < 181;
      const bool is_inside = x >= 51 && x < 199 && y >= 61 && y < 179;
      ASSERT_EQ(rgb_at(drawn, x, y), is_within && !is_inside ? kPersonBlue : kGroundRgb)
          << x << ", " << y;
    }
  }
  EXPECT_EQ(drawn.time, 1.5);
  EXPECT_TRUE(same_pixels(result.frame, blank_result(320, 240).frame));
}

TEST(Drawing, LinesAndTextGrowWithTheFrameButLessOnASmallBox) {
  const auto measure = [](int64_t width, int64_t height, double side) {
    media::Result result = blank_result(width, height);
    add_found(result, {100, 100, 100 + side, 100 + side});
    const media::Frame drawn = painted(result);
    return std::pair(blot_of(drawn, kPersonBlue, {0, 120, 110, 121}).count,
                     100 - blot_of(drawn, kPersonBlue, {0, 0, 200, 100}).top);
  };
  const auto [thin, low] = measure(320, 240, 100);
  const auto [thick, high] = measure(3840, 2160, 1000);
  const auto [between, middling] = measure(3840, 2160, 50);
  EXPECT_GE(thick, 3 * thin);
  EXPECT_GE(high, 3 * low);
  EXPECT_TRUE(thin < between && between < thick);
  EXPECT_TRUE(low < middling && middling < high);
}

TEST(Drawing, AnOrientedBoxCoversTheAreaOfItsSidesWithSoftEdges) {
  media::Result result = blank_result(320, 240);
  add_found(result, {80, 40, 240, 200}).corners = {{{160, 40}, {240, 120}, {160, 200}, {80, 120}}};
  const media::Frame drawn = painted(result);
  // A line of width 2 at 45 degrees covers 2 * sqrt(2) of each row.
  for (int y = 50; y < 110; ++y) {
    double area = 0;
    for (int x = 0; x < 320; ++x) area += covered(drawn, x, y);
    EXPECT_NEAR(area, 2 * 2 * std::numbers::sqrt2, 0.1) << y;
  }
  // The line is x - y = 120, and the pixel two beside it has a corner of side sqrt(2) - 1 in it.
  EXPECT_NEAR(covered(drawn, 202, 80), std::pow(std::numbers::sqrt2 - 1, 2) / 2, 0.02);
  EXPECT_EQ(rgb_at(drawn, 80, 199), kGroundRgb);
}

TEST(Drawing, AShallowTrailIsWholeAcrossAVeryWideFrame) {
  media::Result result = blank_result(40'000, 12);
  add_found(result, {-9, -9, -8, -8}).trail = {{-1e9, 6}, {0, 6}, {40'000, 6.9}, {1e300, 7}};
  const media::Frame drawn = painted(result);
  for (int x = 0; x < 40'000; ++x) {
    double area = 0;
    for (int y = 3; y < 10; ++y) area += covered(drawn, x, y);
    ASSERT_NEAR(area, 2, 0.05) << x;
  }
}

TEST(Drawing, ALineFromFarOutsideKeepsItsDirection) {
  media::Result result = blank_result(320, 240);
  add_found(result, {-9, -9, -8, -8}).trail = {{-2e9, -1e9}, {NAN, 0}, {2e9, 1e9}};
  const media::Frame drawn = painted(result);
  for (int y = 0; y < 160; ++y) {
    EXPECT_GT(covered(drawn, 2 * y, y), 0.95);
    EXPECT_EQ(rgb_at(drawn, 2 * y, y + 3), kGroundRgb);
  }
}

TEST(Drawing, AnyCoordinatesDoNoHarm) {
  const Values odd = {NAN, INFINITY, -INFINITY, 1.7e308, -1.7e308, 3e9, -40'000, 0, 0.01, 7, 33};
  std::mt19937 random(1);
  const auto any = [&] { return odd[random() % odd.size()]; };
  const auto point = [&] { return media::Point{any(), any()}; };
  const media::Painter painter;
  for (int round = 0; round < 600; ++round) {
    const FrameSize size = round % 5 == 0 ? FrameSize{1, 1} : FrameSize{33, 21};
    media::Result result =
        blank_result(size.width, size.height, {static_cast<PixelFormat>(round % 6)});
    media::Detected& found = add_found(result, {any(), any(), any(), any()}, "a", -round);
    found.score = any();
    found.track = 1;
    if (round % 2 == 0) found.corners = {point(), point(), point(), point()};
    found.mask = filled({1 + round % 50, 1 + round % 7}, 255, DataType::U8);
    for (int i = 0; i < 17; ++i) found.points.emplace_back(random() % 4, any());
    found.trail = {point(), point(), point(), point()};
    result.lines = {{{point(), point()}}};
    result.zones = {{{point(), point(), point(), point()}, {{1, any()}}}, {}};
    EXPECT_EQ(painter.draw(result).size(), size);
  }
}

TEST(Drawing, ABoxThatIsNowhereInTheFrameLeavesNoCaption) {
  media::Result result = blank_result(64, 48);
  add_found(result, {NAN, 10, 30, 30});
  add_found(result, {10, 10, INFINITY, 30});
  add_found(result, {100, 10, 130, 30});
  EXPECT_TRUE(same_pixels(painted(result), result.frame));
}

TEST(Drawing, APathMayHaveMorePointsThanAnOutlineHolds) {
  media::Result result = blank_result(320, 240);
  media::Polygon circle;
  for (int i = 0; i < 40'000; ++i) {
    const double angle = 2 * std::numbers::pi * i / 40'000;
    circle.push_back({160 + 80 * std::cos(angle), 120 + 80 * std::sin(angle)});
  }
  result.zones = {{circle}};
  add_found(result, {-9, -9, -8, -8}).trail = circle;
  const media::Frame drawn = painted(result);
  EXPECT_NE(rgb_at(drawn, 160, 120), kGroundRgb);
  EXPECT_EQ(rgb_at(drawn, 90, 190), kGroundRgb);
  for (const int x : {80, 239}) EXPECT_GT(covered(drawn, x, 120), 0.9);
}

TEST(Drawing, SeventeenPointsAreJoinedWhereBothEndsAreSeen) {
  media::Result result = blank_result(320, 240);
  auto& points = add_found(result, {5, 25, 315, 235}).points;
  points.assign(17, {300, 50, 0.4});
  points[5] = {100, 100, 0.9};  // The left shoulder, elbow and wrist.
  points[7] = {200, 100, 0.9};
  points[9] = {200, 200, 0.4};
  const media::Frame body = painted(result);
  EXPECT_NE(rgb_at(body, 150, 100), kGroundRgb);
  for (const int y : {150, 200}) EXPECT_EQ(rgb_at(body, 200, y), kGroundRgb);
  EXPECT_EQ(rgb_at(body, 300, 50), kGroundRgb);
  points.pop_back();
  const media::Frame other = painted(result);
  EXPECT_EQ(rgb_at(other, 150, 100), kGroundRgb);
  EXPECT_EQ(rgb_at(other, 100, 100), kPersonBlue);
}

TEST(Drawing, ACoarseMaskOfADiscHasTheDiscsEdgeAndNoSteps) {
  media::Result result = blank_result(480, 480);
  add_found(result, {40, 40, 440, 440}).mask =
      mask_where(60, 60, [](double x, double y) { return std::hypot(x - 30, y - 30) < 20; });
  const media::Frame drawn = painted(result);
  int soft = 0;
  for (int y = 50; y < 430; ++y) {
    for (int x = 50; x < 430; ++x) {
      // The corners of the mask's own pixels lie over 5 from the circle.
      const double outside = std::hypot(x + 0.5 - 240, y + 0.5 - 240) - 160;
      const double tint = covered(drawn, x, y);
      if (std::abs(outside) > 3) {
        ASSERT_NEAR(tint, outside < 0 ? 0.45 : 0, 0.01) << x << ", " << y;
      }
      soft += tint > 0.05 && tint < 0.4;
    }
  }
  EXPECT_NEAR(soft, 2 * std::numbers::pi * 160, 500);
}

TEST(Drawing, AMaskKeepsItsThinPartsAndStaysInItsBox) {
  media::Result result = blank_result(320, 240);
  add_found(result, {40, 40, 200, 200}).mask =
      mask_where(60, 80, [](double, double y) { return y == 30.5; });
  const media::Frame drawn = painted(result);
  EXPECT_GT(covered(drawn, 100, 122), 0.25);
  EXPECT_EQ(rgb_at(drawn, 100, 126), kGroundRgb);
  for (const int x : {38, 201}) EXPECT_EQ(rgb_at(drawn, x, 122), kGroundRgb);
  result.detections->front().mask = filled({2, 2}, 1);
  EXPECT_TRUE(fails_with([&] { painted(result); }, {"mask", "u8 [h, w]", "f32"}));
}

TEST(Drawing, ALinesArrowAndItsCountOfInLieOnItsLeft) {
  constexpr Rgb kYellow = {255, 235, 0};
  media::Result result = blank_result(320, 240);
  result.lines = {{{{-1000, 120}, {1e6, 120}}, 3, 4}};
  const media::Frame drawn = painted(result);
  for (const int x : {0, 319}) EXPECT_EQ(rgb_at(drawn, x, 120), kYellow);
  const Blot in = blot_of(drawn, kYellow, {0, 0, 320, 118});
  EXPECT_NEAR(in.left + in.right, 320, 3);
  EXPECT_EQ(blot_of(drawn, kYellow, {0, 122, 320, 240}).count, 0);
  // Each count changes its own side alone.
  const auto changed_rows = [&](int64_t more_in, int64_t more_out) {
    media::Result other = result;
    other.lines[0].in += more_in;
    other.lines[0].out += more_out;
    const media::Frame changed = painted(other);
    std::set<bool> are_above;
    for (int y = 0; y < 240; ++y) {
      for (int x = 130; x < 190; ++x) {
        if (rgb_at(changed, x, y) != rgb_at(drawn, x, y)) are_above.insert(y < 120);
      }
    }
    return are_above;
  };
  EXPECT_EQ(changed_rows(1, 0), std::set{true});
  EXPECT_EQ(changed_rows(0, 1), std::set{false});
}

TEST(Drawing, AZoneIsTintedAndATrackInsideItCarriesItsColour) {
  constexpr Rgb kGreen = {0, 255, 140};
  media::Result result = blank_result(320, 240);
  result.zones = {{{{20, 150}, {300, 150}, {20, 1e4}}, {{7, 2.5}}, 1}};
  add_found(result, {20, 60, 100, 200}).track = 7;
  add_found(result, {200, 60, 280, 200}).track = 8;
  const media::Frame drawn = painted(result);
  // 18% of the way from the ground to green.
  EXPECT_EQ(rgb_at(drawn, 150, 220), (Rgb{82, 128, 107}));
  EXPECT_EQ(rgb_at(drawn, 310, 220), kGroundRgb);
  EXPECT_EQ(rgb_at(drawn, 170, 150), kGreen);
  EXPECT_GT(blot_of(drawn, kGreen, {0, 130, 160, 148}).count, 500);
  EXPECT_GT(blot_of(drawn, kGreen, {0, 0, 160, 60}).count, 200);
  EXPECT_EQ(blot_of(drawn, kGreen, {160, 0, 320, 60}).count, 0);
}

TEST(Drawing, OtherModelsOutputsAreDrawnByTheirNames) {
  media::Result result = blank_result(320, 240);
  result.detections.reset();
  add_output(result, "face_boxes", f32({1, 4}, {20, 20, 60, 60}));
  add_output(result, "landmarks", f32({1, 1, 3}, {40, 100, -5}));
  add_output(result, "selfie_mask", f32({1, 2, 4, 1}, {0, 0, 1, 1, NAN, 0, 7, 1}));
  add_output(result, "scores", f32({1, 4}, {10, 200, 50, 220}));
  const media::Frame drawn = painted(result);
  EXPECT_EQ(rgb_at(drawn, 20, 40), (Rgb{0, 230, 90}));
  EXPECT_EQ(rgb_at(drawn, 40, 100), (Rgb{0, 220, 255}));
  EXPECT_EQ(rgb_at(drawn, 10, 210), kGroundRgb);
  // The mask's samples lie at 120 and 200, and its tint has all red.
  for (int x = 100; x < 320; ++x) {
    const double level = std::clamp((x + 0.5 - 120) / 80, 0.0, 1.0);
    EXPECT_NEAR(rgb_at(drawn, x, 200)[0], kGround + 0.45 * level * (255 - kGround), 1.5) << x;
  }
  add_output(result, "hand_boxes", f32({3}, {1, 2, 3}));
  EXPECT_TRUE(fails_with([&] { painted(result); }, {"'hand_boxes'", "[N, 4]"}));
}

TEST(Drawing, ADetectorsOwnBoxesAreNotDrawnTwice) {
  media::Result result = blank_result(64, 48);
  add_output(result, "boxes", f32({1, 4}, {10, 10, 30, 30}));
  add_output(result, "points", f32({1, 1, 2}, {20, 20}));
  EXPECT_TRUE(same_pixels(painted(result), result.frame));
}

TEST(Drawing, AModelCanBeDrawnIfAnOutputHasSuchAName) {
  const auto with_output = [](const std::string& name) {
    Graph graph = single_node("Relu", {counting({1, 4})}).graph;
    graph.nodes[0].outputs[0] = graph.outputs[0].name = name;
    return media::can_draw(ModelAccess::make(graph));
  };
  for (const char* name : {"boxes", "key_points", "landmarks", "hair_mask"})
    EXPECT_TRUE(with_output(name)) << name;
  EXPECT_FALSE(with_output("boxes_count"));
}

}  // namespace
}  // namespace ocellus::testing
