// The core operators, on cases small enough to work out by hand. tests/graph/ops/test_vision.py
// compares them with OpenCV and Pillow on larger ones.
#include <cmath>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST_ON_EACH_BACKEND(Vision);

Tensor row(const Values& pixels, DataType type = DataType::F32) {
  return make_tensor(type, {1, 1, std::ssize(pixels), 1}, pixels);
}
Tensor whole_box() { return f32({1, 4}, {0, 0, 1, 1}); }
Attributes crop(const char* sampling, int64_t width, const char* method = "bilinear") {
  return {{"size", Shape{1, width}}, {"sampling", sampling}, {"method", method}};
}

TEST_P(Vision, CropResizeFollowsEachSampling) {
  const Tensor image = row({10, 20}, DataType::U8);
  EXPECT_TRUE(near(run("CropResize", {image, whole_box()}, crop("tensorflow", 4)),
                   row({10, 40.0 / 3, 50.0 / 3, 20})));
  EXPECT_TRUE(near(run("CropResize", {image, whole_box()}, crop("tensorflow", 1)), row({15})));
  EXPECT_TRUE(near(run("CropResize", {image, whole_box()}, crop("half_pixel", 4)),
                   row({10, 12.5, 17.5, 20})));
  EXPECT_TRUE(
      near(run("CropResize", {image, f32({2, 4}, {0, 0, 1, 1, 0, 1, 1, 0})}, crop("acl", 4)),
           f32({2, 1, 4, 1}, {10, 15, 20, 10, 20, 15, 10, 5})));
}

TEST_P(Vision, CropResizeTakesTheNearestPixel) {
  const Tensor image = row({10, -20}, DataType::I16);
  EXPECT_TRUE(same(run("CropResize", {image, whole_box()}, crop("tensorflow", 3, "nearest")),
                   row({10, -20, -20})));
  EXPECT_TRUE(same(run("CropResize", {image, whole_box()}, crop("acl", 4, "nearest")),
                   row({10, 10, -20, -20})));
}

TEST_P(Vision, CropResizeExtrapolatesOutsideAndForBadBoxes) {
  Attributes attributes = crop("half_pixel", 4);
  attributes["extrapolation"] = -1.0F;
  const Tensor boxes =
      f32({5, 4}, {0, -0.5, 1, 1.5, 0, 0, 1, NAN, 0, -INFINITY, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1});
  const Tensor batch = make_tensor(DataType::I32, {5}, {1, 0, 0, 2, -1});
  Values expected(20, -1);
  expected[1] = 30;
  expected[2] = 40;
  EXPECT_TRUE(
      near(run("CropResize", {f32({2, 1, 2, 1}, {10, 20, 30, 40}), boxes, batch}, attributes),
           f32({5, 1, 4, 1}, expected)));
}

TEST_P(Vision, CropResizeOfTheWholeImageKeepsItsLastColumn) {
  for (const auto& [from, to] : {std::pair(224, 112), std::pair(1920, 96)}) {
    const Tensor result =
        run("CropResize", {counting({1, 1, from, 1}), whole_box()}, crop("tensorflow", to));
    EXPECT_NEAR(result.values<float>().back(), from - 1, 1e-3);
  }
}

TEST_P(Vision, CropResizeOfNoBoxesIsEmpty) {
  EXPECT_EQ(run("CropResize", {row({1, 2}), f32({0, 4}, {})}, crop("acl", 4)).shape(),
            (Shape{0, 1, 4, 1}));
}

TEST_P(Vision, PyramidFollowsEachConvention) {
  const auto halve = [](const Values& pixels, const Attributes& attributes) {
    return to_doubles(
        run(single_node("GaussianPyramid", {row(pixels, DataType::U8)}, attributes, 2))[1]);
  };
  const Values even = {10, 20, 40, 80, 160, 250};
  const Values odd = {10, 20, 40, 80, 160};
  EXPECT_EQ(halve(even, {}), (Values{25, 96, 216}));
  EXPECT_EQ(halve(even, {{"border", "constant"}}), (Values{9, 36, 52}));
  EXPECT_EQ(halve(even, {{"convention", "opencv"}}), (Values{19, 51, 155}));
  EXPECT_EQ(halve(odd, {}), (Values{14, 50, 132}));
  EXPECT_EQ(halve(odd, {{"convention", "opencv"}}), (Values{19, 51, 105}));
}

TEST_P(Vision, PyramidOfAConstantImageIsConstantToItsEdges) {
  for (const DataType type : {DataType::U8, DataType::F32}) {
    const auto levels =
        run(single_node("GaussianPyramid", {filled({2, 13, 17, 5}, 255, type)}, {}, 3));
    EXPECT_TRUE(
        all_agree(levels, {filled({2, 13, 17, 5}, 255, type), filled({2, 7, 9, 5}, 255, type),
                           filled({2, 4, 5, 5}, 255, type)}));
  }
}

TEST_P(Vision, OrbPyramidHasFourLevelsInAnOctave) {
  const TestGraph test =
      single_node("GaussianPyramid", {random_tensor({1, 7, 225, 1}, 1, DataType::U8)},
                  {{"scale", "orb"}, {"border", "constant"}, {"border_value", 77}}, 6);
  const std::vector<Tensor> levels = run(test);
  Shape widths;
  for (const Tensor& level : levels) widths.push_back(level.shape()[2]);
  EXPECT_EQ(widths, (Shape{225, 190, 160, 134, 113, 96}));
  EXPECT_TRUE(all_agree(levels, test.run(on_reference())));
}

TEST_P(Vision, NormaliseTakesEitherLayoutAndEachType) {
  const Tensor mean = f32({2}, {1, 2});
  const Tensor deviation = f32({2}, {2, -4});
  EXPECT_TRUE(
      near(run("NormalizePlanarYUV", {counting({1, 2, 1, 2}, DataType::U8), mean, deviation}),
           f32({1, 2, 1, 2}, {-0.5, 0, 0, -0.25})));
  EXPECT_TRUE(
      near(run("NormalizePlanarYUV", {counting({1, 2, 1, 2}, DataType::F16), mean, deviation},
               {{"layout", "nhwc"}}),
           make_tensor(DataType::F16, {1, 2, 1, 2}, {-0.5, 0.25, 0.5, -0.25})));
}

TEST_P(Vision, ConcatTakesEveryTypeAndEmptyParts) {
  TestGraph test;
  std::vector<Tensor> expected;
  for (int code = 0; code < kDataTypeCount; ++code) {
    const auto type = static_cast<DataType>(code);
    const std::string x = test.input(make_tensor(type, {2, 5}, {0, 1, 0, 1, 1, 1, 0, 0, 0, 1}));
    test.output(test.add(
        "Concat", {x, test.input(filled({2, 0}, 0, type)), test.constant(filled({2, 1}, 0, type))},
        {{"axis", -1}}));
    expected.push_back(make_tensor(type, {2, 6}, {0, 1, 0, 1, 1, 0, 1, 0, 0, 0, 1, 0}));
  }
  EXPECT_TRUE(all_agree(run(test), expected));
}

TEST_P(Vision, ConcatTakesHundredsOfInputs) {
  std::vector<Tensor> parts;
  for (int i = 0; i < 300; ++i) parts.push_back(filled({1}, i));
  EXPECT_TRUE(same(run("Concat", parts, {{"axis", 0}}), counting({300})));
}

TEST_P(Vision, QuantisedConcatRoundsTiesToEvenAndSaturates) {
  TestGraph test;
  const auto part = [&](const Values& values, double scale) {
    return test.add("DequantizeLinear", {test.input(make_tensor(DataType::U8, {4}, values)),
                                         test.constant(filled({}, scale))});
  };
  const std::string joined =
      test.add("Concat", {part({1, 3, 5, 7}, 0.5), part({0, 1, 63, 200}, 2)}, {{"axis", 0}});
  test.output(test.add("QuantizeLinear", {joined, test.constant(filled({}, 1)),
                                          test.constant(filled({}, -1, DataType::I8))}));
  EXPECT_TRUE(same(run(test)[0], make_tensor(DataType::I8, {8}, {-1, 1, 1, 3, -1, 1, 125, 127})));
}

}  // namespace
}  // namespace ocellus::testing
