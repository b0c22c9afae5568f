// Frames and rotated crops.
#include <cmath>
#include <cstring>

#include "tests/support/system.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST_ON_EACH_BACKEND(Camera);

Tensor u8(const Shape& shape, const Values& values) {
  return make_tensor(DataType::U8, shape, values);
}

TEST_P(Camera, RedIsRedInEachMatrix) {
  // The codes nearest to pure red in each ITU-R recommendation, and what its formula makes of them.
  for (const auto& [matrix, y, u, expected] :
       {std::tuple("bt601", 81.0, 90.0, Values{254.44, 0, 0}),
        {"bt709", 63, 102, {255, 0.585, 0}},
        {"bt2020", 74, 97, {255, 0.494, 1.139}}}) {
    const Tensor rgb =
        run("YuvToRgb", {u8({1, 1, 1, 1}, {y}), u8({1, 1, 1, 2}, {u, 240})}, {{"matrix", matrix}});
    EXPECT_TRUE(near(rgb, f32({1, 1, 1, 3}, expected), 0.005)) << matrix;
  }
}

TEST_P(Camera, AnOddFrameHasItsChromaRoundedUp) {
  const Tensor grey = filled({1, 2, 3, 2}, 128, DataType::U8);
  for (const auto& [luma, limited] : {std::pair(16, 0), {235, 255}}) {
    const Tensor y = filled({1, 3, 5, 1}, luma, DataType::U8);
    EXPECT_TRUE(near(run("YuvToRgb", {y, grey}), filled({1, 3, 5, 3}, limited), 1e-4));
    EXPECT_TRUE(same(run("YuvToRgb", {y, grey}, {{"range", "full"}}), filled({1, 3, 5, 3}, luma)));
  }
  EXPECT_TRUE(fails_with(
      [&] {
        run("YuvToRgb",
            {filled({1, 3, 5, 1}, 0, DataType::U8), filled({1, 1, 2, 2}, 0, DataType::U8)});
      },
      {"nv12 of 5x3", "[1, 2, 3, 2]"}));
}

/// A plane with `pitch` bytes to a row, whose last element is followed by a page that faults.
class GuardedPlane {
 public:
  GuardedPlane(const Tensor& packed, int64_t pitch) : shape_(packed.shape()), pitch_(pitch) {
    const int64_t row = shape_[2] * shape_[3];
    start_ = bytes_before_guard((shape_[1] - 1) * pitch + row);
    for (int64_t y = 0; y < shape_[1]; ++y)
      std::memcpy(start_.get() + y * pitch, &packed.bytes()[y * row], row);
  }
  TensorView view() const {
    return {DataType::U8, start_.get(), shape_, {0, pitch_, shape_[3], 1}};
  }

 private:
  Shape shape_;
  int64_t pitch_;
  std::shared_ptr<std::byte> start_;
};

TEST_P(Camera, PaddedRowsGiveWhatPackedOnesDo) {
  TestGraph test;
  const std::string y = test.input(random_tensor({1, 1080, 1920, 1}, 1, DataType::U8));
  const std::string vu = test.input(random_tensor({1, 540, 960, 2}, 2, DataType::U8));
  const std::string rgb = test.add("YuvToRgb", {y, vu}, {{"format", "nv21"}});
  test.output(test.add("CropResize", {rgb, test.constant(f32({1, 4}, {0, 0, 1, 1}))},
                       {{"size", Shape{9, 16}}}));
  Session session(test.model(), options());
  const GuardedPlane luma(test.inputs[0], 2048);
  const GuardedPlane chroma(test.inputs[1], 2048);
  EXPECT_TRUE(
      same(session.run({{y, luma.view()}, {vu, chroma.view()}})[0], session.run(test.feed())[0]));
}

TEST_P(Camera, WarpAffineTurnsShiftsAndFillsTheBorder) {
  const Tensor image = u8({1, 2, 2, 1}, {10, 20, 30, 40});
  const Tensor matrices =
      f32({3, 2, 3}, {0, 1, 0, -1, 0, 1, 1, 0, 0.5, 0, 1, 0, NAN, 0, 0, 0, 1, 0});
  Attributes attributes = {{"size", Shape{2, 2}}, {"extrapolation", 100.0F}};
  EXPECT_TRUE(same(run("WarpAffine", {image, matrices}, attributes),
                   f32({3, 2, 2, 1}, {30, 10, 40, 20, 15, 60, 35, 70, 100, 100, 100, 100})));
  attributes["border"] = "replicate";
  EXPECT_TRUE(same(run("WarpAffine", {image, matrices}, attributes),
                   f32({3, 2, 2, 1}, {30, 10, 40, 20, 15, 20, 35, 40, 100, 100, 100, 100})));
}

TEST_P(Camera, HalvingAGreyFrameEqualsTheGeneralPyramid) {
  for (const char* convention : {"acl", "opencv"}) {
    for (const char* border : {"replicate", "reflect101", "constant"}) {
      const TestGraph test =
          single_node("GaussianPyramid", {random_tensor({2, 38, 148, 1}, 1, DataType::U8)},
                      {{"convention", convention}, {"border", border}}, 3);
      EXPECT_TRUE(same(run(test)[2], test.run(on_reference())[2])) << convention << ' ' << border;
    }
  }
}

}  // namespace
}  // namespace ocellus::testing
