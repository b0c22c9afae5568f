#include <ocellus/import.h>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// It gives its input, for which its file names a mean of 100 and a deviation of 50.
Model normalised_by_its_file() {
  TestGraph test = single_node("Identity", {filled({1, 1, 1, 3}, 0)});
  test.graph.inputs[0].mean = {100};
  test.graph.inputs[0].std = {50};
  return test.model();
}

Tensor pixel_as_seen(const Preprocessing& how) {
  const Model model = with_preprocessing(normalised_by_its_file(), how);
  const std::array<std::uint8_t, 3> pixel = {0, 100, 255};
  return Session(model, on_reference())
      .run({{model.inputs()[0].name, TensorView(pixel.data(), {1, 1, 1, 3})}})[0];
}

TEST(Preprocessing, TakesTheFilesMeanAndDeviationUnlessGivenOthers) {
  EXPECT_TRUE(near(pixel_as_seen({}), f32({1, 1, 1, 3}, {-2, 0, 3.1})));
  EXPECT_TRUE(near(pixel_as_seen({.mean = {0}, .std = {1}}), f32({1, 1, 1, 3}, {0, 100, 255})));
}

TEST(Preprocessing, OfADetectorIsItsFamilysWhateverTheFileSays) {
  const Model network = normalised_by_its_file();
  EXPECT_TRUE(near(pixel_as_seen(usual_preprocessing(network, DetectorFamily::Yolo)),
                   f32({1, 1, 1, 3}, {0, 100.0 / 255, 1})));
  EXPECT_TRUE(near(pixel_as_seen(usual_preprocessing(network, DetectorFamily::Yolox)),
                   f32({1, 1, 1, 3}, {255, 100, 0})));
}

}  // namespace
}  // namespace ocellus::testing
