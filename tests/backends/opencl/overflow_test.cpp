// In half precision a run gives the right result or an Error, in every family of kernels.
#include "tests/support/forced_family.h"

namespace ocellus::testing {
namespace {

constexpr int64_t kChannels = 40;

/// Multiplies each channel by `factor`, through the middle tap of a 3x3 convolution.
std::string scale(TestGraph& test, const std::string& x, double factor) {
  Values weights(kChannels * kChannels * 9);
  for (int64_t channel = 0; channel < kChannels; ++channel)
    weights[(channel * kChannels + channel) * 9 + 4] = factor;
  return test.add("Conv", {x, test.constant(f32({kChannels, kChannels, 3, 3}, weights))},
                  {{"pads", Shape(4, 1)}});
}

SessionOptions at_half_precision(SessionOptions options) {
  if (options.precision == Precision::Fp32) options.precision = Precision::Fp16;
  return options;
}

/// Ones, but for the last element.
Tensor ending_in(double value) {
  const Shape shape = {1, kChannels, 7, 9};
  Values values(element_count(shape), 1);
  values.back() = value;
  return f32(shape, values);
}

TEST_WITH_FORCED_FAMILIES(Overflow, 2U, "tiled", "blocked", "direct", "images", "broadcast",
                          "tensor_cores", "pipelined", "warpgroups", "patches");

TEST_P(Overflow, OfOneResultIsAnError) {
  TestGraph test;
  test.output(scale(test, scale(test, test.input(ending_in(1)), 256), 1.0 / 256));
  Session session(test.model(), at_half_precision(options()));
  const auto run = [&](double last) {
    return session.run({{test.graph.inputs[0].name, ending_in(last)}})[0];
  };
  EXPECT_TRUE(fails_with([&] { run(-256); }, {test.graph.nodes[0].describe(), "65,504", "fp32"}));
  EXPECT_TRUE(near(run(255), ending_in(255), 0, 1e-3));
}

TEST_P(Overflow, OfAnInputIsAnErrorOrDoesNoHarm) {
  TestGraph test;
  test.output(scale(test, scale(test, test.input(ending_in(131072)), 1.0 / 256), 1));
  try {
    EXPECT_NEAR(to_doubles(test.run(at_half_precision(options()))[0]).back(), 512, 0.5);
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).ends_with("fp32")) << error.what();
  }
}

TEST_P(Overflow, InTheRowsPastALiveCountIsNone) {
  // One box is found, with the number 0.5. The other rows hold 0, and their results are twice as
  // large.
  TestGraph test;
  const std::vector<std::string> list =
      test.add_many(3, "SelectBoxes",
                    {test.input(f32({1, 1, 4}, {0, 0, 1, 1})), test.input(filled({1, 1, 1}, 0.9)),
                     test.input(filled({1, 1, 1}, 0.5))},
                    {{"capacity", int64_t{5}}, {"score_threshold", 0.5F}});
  const std::string number = test.add("Reshape", {list[2], test.constant(i64({-1, 1, 1, 1}))});
  const std::string x =
      test.add("Sub", {test.constant(filled({1, kChannels, 3, 3}, 400)),
                       test.add("Mul", {number, test.constant(filled({}, 400))})});
  test.output(scale(test, scale(test, x, 256), 1.0 / 256));
  EXPECT_TRUE(
      near(test.run(at_half_precision(options()))[0], filled({1, kChannels, 3, 3}, 200), 0, 1e-3));
  test.inputs[2] = filled({1, 1, 1}, 0.25);
  EXPECT_TRUE(fails_with([&] { test.run(at_half_precision(options())); }, {"65,504"}));
}

}  // namespace
}  // namespace ocellus::testing
