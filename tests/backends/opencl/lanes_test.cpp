// A CPU's Maps and pyramids, where the lanes of a vector are no neighbours in memory.
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// Its bytes use all their bits, which those of random_tensor() do not.
Tensor picture(const Shape& shape, DataType type = DataType::U8, unsigned seed = 1) {
  std::mt19937 random(seed);
  Values levels(element_count(shape));
  for (double& level : levels)
    level = static_cast<double>(random() % 256) - (is_signed_integer(type) ? 128 : 0);
  return make_tensor(type, shape, levels);
}

/// With vectors of each width that the processor has.
void expect_right(const TestGraph& test) {
  const std::vector<Tensor> expected = test.run(on_reference());
  for (const Instructions instructions : {Instructions::Best, Instructions::Avx2}) {
    SessionOptions options = on_opencl(Schedule::Cpu);
    options.instructions = instructions;
    EXPECT_TRUE(all_agree(test.run(options), expected));
  }
  EXPECT_TRUE(all_agree(test.run(on_host()), expected));
}

std::vector<KernelInfo> kernels_of(const TestGraph& test) {
  return Session(test.model(), on_opencl(Schedule::Cpu)).plan(test.feed()).kernels;
}

TEST(Lanes, ChannelsAreTakenApartAndPutTogether) {
  TestGraph test;
  for (const auto& [type, channels] :
       {std::pair(DataType::U8, 3), {DataType::I8, 4}, {DataType::I16, 2}, {DataType::F32, 3}}) {
    const std::string pixels = test.input(picture({37, channels}, type));
    const std::string planes = test.input(picture({channels, 37}, type));
    test.output(test.add("Transpose", {pixels})).output(test.add("Transpose", {planes}));
  }
  expect_right(test);
}

TEST(Lanes, AConcatOfFewChannelsIsOneKernel) {
  TestGraph test;
  const std::string pair = test.input(picture({41, 53, 2}));
  const std::string single = test.input(picture({41, 53, 1}, DataType::U8, 2));
  test.output(test.add("Concat", {single, test.add("BitwiseNot", {pair})}, {{"axis", 2}}));
  expect_right(test);
  EXPECT_EQ(kernels_of(test).size(), 1);
}

TEST(Lanes, ATransposeIsTakenInBlocks) {
  expect_right(
      single_node("Transpose", {random_tensor({2, 150, 19}, 1)}, {{"perm", Shape{0, 2, 1}}}));
}

TEST(Lanes, BytesAreGatheredAtAnyDistanceUpToTheLastOne) {
  // Boxes that are magnified, shrunk a little and a lot, mirrored, and in the last corner.
  const Tensor boxes = f32({6, 4}, {0, 0, 1, 0.04, 0, 0.1, 1, 0.3, 0,   0.1,  1, 0.45,
                                    0, 0, 1, 1,    1, 0.3, 0, 0.1, 0.9, 0.98, 1, 1});
  TestGraph test;
  for (const int64_t channels : {1, 2, 3, 4}) {
    test.output(test.add("CropResize",
                         {test.input(picture({1, 5, 301, channels})), test.input(boxes)},
                         {{"size", Shape{3, 35}}}));
  }
  test.output(test.add("CropResize", {test.input(picture({1, 1, 1, 3})), test.input(boxes)},
                       {{"size", Shape{3, 16}}}));
  expect_right(test);
}

TEST(Lanes, FloatsAreGatheredFromAPictureThatShrinks) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 1, 3, 200}, 1));
  for (const int64_t width : {130, 70, 37})
    test.output(test.add("Resize", {x, "", "", test.constant(i64({1, 1, 3, width}))},
                         {{"mode", "linear"}}));
  expect_right(test);
}

TEST(Lanes, WindowsAlongARowAreRightAtItsEdges) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 2, 5, 117}, 1));
  for (const auto& [taps, stride] : {std::pair(9, 1), {3, 2}, {4, 3}}) {
    const Attributes window = {{"kernel_shape", Shape{3, taps}},
                               {"strides", Shape{1, stride}},
                               {"pads", Shape{1, taps / 2, 1, taps - 1}}};
    test.output(test.add(stride == 2 ? "AveragePool" : "MaxPool", {x}, window));
  }
  expect_right(test);
}

TEST(Lanes, ADepthwiseLayerOnPlanesRunsAlongTheirRows) {
  for (const Convolution& layer : {Convolution{3, 3, 3, 1, 3}, Convolution{3, 3, 5, 2, 3, 2}}) {
    TestGraph test;
    const std::string x = test.input(random_tensor({2, 3, 7, 107}, 1));
    test.output(test.add("Relu", {add_convolution(test, x, layer)}));
    expect_right(test);
    EXPECT_NE(kernels_of(test).at(0).schedule.find("items, vectors of"), std::string::npos);
  }
}

TEST(Lanes, APyramidTakesAllChannelsInOneVector) {
  TestGraph test;
  const auto add_level = [&](const Tensor& image, const Attributes& attributes) {
    test.output(test.add_many(2, "GaussianPyramid", {test.input(image)}, attributes)[1]);
  };
  add_level(picture({2, 7, 75, 3}), {{"convention", "opencv"}});
  add_level(picture({1, 6, 2100, 2}), {{"border", "constant"}, {"border_value", 9.0F}});
  add_level(picture({1, 6, 40, 4}), {{"scale", "orb"}});
  add_level(picture({1, 5, 70, 1}, DataType::F32), {{"border", "reflect101"}});
  add_level(picture({1, 5, 44, 3}, DataType::F32), {});
  expect_right(test);
}

TEST(Lanes, AnOutputLargerThanTheCachesIsWhole) {
  // Rows of an odd length, so that only some vectors are aligned.
  constexpr int64_t kRows = 4200;
  constexpr int64_t kColumns = 1001;
  const TestGraph test = single_node("Add", {counting({kRows, 1}), filled({1, kColumns}, 0.5)});
  const Tensor sums = test.run(on_opencl(Schedule::Cpu))[0];
  const auto* values = reinterpret_cast<const float*>(sums.data());
  int64_t wrong = 0;
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    const int64_t row = i / kColumns;
    wrong += values[i] != static_cast<float>(row) + 0.5F ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace ocellus::testing
