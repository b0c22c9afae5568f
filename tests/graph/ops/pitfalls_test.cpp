// Faults that users of other runtimes have reported, with values worked out by hand.
#include <cmath>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST_ON_EACH_BACKEND(Pitfall);

TEST_P(Pitfall, SamePaddingPutsTheOddPixelOnTheRightSide) {
  const auto convolve = [](const char* padding) {
    return run("Conv", {filled({1, 1, 4, 4}, 1), filled({1, 1, 3, 3}, 1)},
               {{"strides", Shape{2, 2}}, {"auto_pad", padding}});
  };
  EXPECT_TRUE(same(convolve("SAME_UPPER"), f32({1, 1, 2, 2}, {9, 6, 6, 4})));
  EXPECT_TRUE(same(convolve("SAME_LOWER"), f32({1, 1, 2, 2}, {4, 6, 6, 9})));
}

TEST_P(Pitfall, TransposedConvolutionWithSamePaddingKeepsTheSize) {
  EXPECT_TRUE(same(run("ConvTranspose", {filled({1, 1, 2, 2}, 1), filled({1, 1, 3, 3}, 1)},
                       {{"auto_pad", "SAME_UPPER"}}),
                   filled({1, 1, 2, 2}, 4)));
}

TEST_P(Pitfall, CeilModeAddsNoWindowInThePaddingAlone) {
  const Attributes attributes = {{"kernel_shape", Shape{3, 3}},
                                 {"strides", Shape{3, 3}},
                                 {"pads", Shape{1, 1, 1, 1}},
                                 {"ceil_mode", 1}};
  EXPECT_TRUE(same(run("MaxPool", {counting({1, 1, 5, 5})}, attributes),
                   f32({1, 1, 2, 2}, {6, 9, 21, 24})));
}

TEST_P(Pitfall, NearestResizeTakesAnExactTie) {
  TestGraph test;
  test.output(test.add("Resize", {test.input(counting({20})), "", "", test.constant(i64({6}))},
                       {{"nearest_mode", "round_prefer_ceil"}}));
  // The positions are 1.17, 4.5, 7.83, 11.17, 14.5 and 17.83.
  EXPECT_TRUE(same(run(test)[0], f32({6}, {1, 5, 8, 11, 15, 18})));
}

TEST_P(Pitfall, NearestResizeIsNotMisledByARoundedScale) {
  TestGraph test;
  test.output(
      test.add("Resize", {test.input(counting({9})), "", test.constant(filled({1}, 1.0 / 3))},
               {{"nearest_mode", "floor"}, {"coordinate_transformation_mode", "asymmetric"}}));
  EXPECT_TRUE(same(run(test)[0], f32({3}, {0, 3, 6})));
}

TEST_P(Pitfall, SoftmaxFlattensUpToOpset12) {
  TestGraph test = single_node("Softmax", {filled({1, 2, 2, 2}, 0)}, {{"axis", 1}});
  test.graph.nodes[0].opset = 12;
  EXPECT_TRUE(near(run(test)[0], filled({1, 2, 2, 2}, 0.125)));
  test.graph.nodes[0].opset = 13;
  EXPECT_TRUE(near(run(test)[0], filled({1, 2, 2, 2}, 0.5)));
}

TEST_P(Pitfall, BothOperandsBroadcast) {
  Values products;
  for (int row = 0; row < 1600; ++row) {
    for (int column = 0; column < 384; ++column) products.push_back(row * column);
  }
  const Tensor expected = f32({1, 1600, 384}, products);
  EXPECT_TRUE(same(run("Mul", {counting({1, 1600, 1}), counting({384})}), expected));
  EXPECT_TRUE(same(run("Mul", {counting({384}), counting({1, 1600, 1})}), expected));
}

TEST_P(Pitfall, UnusedLanesSpreadNoNaN) {
  TestGraph test;
  const Tensor ones = filled({1, 1, 4, 4}, 1);
  const std::string quotient = test.add("Div", {test.input(ones), test.input(ones)});
  test.output(test.add("Conv", {quotient, test.constant(filled({1, 1, 3, 3}, 1))},
                       {{"pads", Shape{1, 1, 1, 1}}}));
  EXPECT_TRUE(
      same(run(test)[0], f32({1, 1, 4, 4}, {4, 6, 6, 4, 6, 9, 9, 6, 6, 9, 9, 6, 4, 6, 6, 4})));
}

TEST_P(Pitfall, UnevenSplitThenConcatGivesTheInput) {
  TestGraph test;
  const Tensor x = counting({1, 8, 3, 3});
  test.output(test.add(
      "Concat",
      test.add_many(4, "Split", {test.input(x), test.constant(i64({1, 4, 2, 1}))}, {{"axis", 1}}),
      {{"axis", 1}}));
  EXPECT_TRUE(same(run(test)[0], x));
}

TEST_P(Pitfall, AliasedTensorsAreEachWhole) {
  TestGraph test;
  const std::string x = test.input(f32({1, 2}, {1, -2}));
  const std::string y = test.add("MatMul", {x, test.constant(f32({2, 2}, {2, 0, 0, 3}))});
  test.output(x)
      .output(y)
      .output(y)
      .output(test.add("Relu", {y}))
      .output(test.add("Concat", {y, y}, {{"axis", 1}}));
  test.output(test.constant(filled({1}, 7)));
  EXPECT_TRUE(
      all_agree(run(test), {f32({1, 2}, {1, -2}), f32({1, 2}, {2, -6}), f32({1, 2}, {2, -6}),
                            f32({1, 2}, {2, 0}), f32({1, 4}, {2, -6, 2, -6}), filled({1}, 7)}));
}

TEST_P(Pitfall, AConvolutionFusesWithASecondTensor) {
  for (const auto& [op, expected] :
       {std::pair("Mul", Values{0, 10, 4, -6}), std::pair("Max", Values{3, 5, 4, 6})}) {
    TestGraph test;
    const std::string doubled = test.add(
        "Conv", {test.input(counting({1, 1, 2, 2})), test.constant(filled({1, 1, 1, 1}, 2))});
    test.output(test.add(op, {doubled, test.input(f32({1, 1, 2, 2}, {3, 5, 1, -1}))}));
    EXPECT_TRUE(same(run(test)[0], f32({1, 1, 2, 2}, expected)));
  }
}

TEST_P(Pitfall, ABatchEqualsSingleRuns) {
  TestGraph test;
  const Tensor batch = random_tensor({5, 3, 6, 7}, 1);
  const std::string x = test.input(batch);
  test.graph.inputs[0].shape = {{}, {3}, {6}, {7}};
  test.output(
      test.add("Relu", {test.add("Conv", {x, test.constant(random_tensor({4, 3, 3, 3}, 2))})}));
  Session session(test.model(), options());
  Values singles;
  for (size_t i = 0; i < 5; ++i) {
    const TensorView one(&batch.values<float>()[i * batch.size() / 5], {1, 3, 6, 7});
    for (const double value : to_doubles(session.run({{x, one}})[0])) singles.push_back(value);
  }
  EXPECT_TRUE(near(session.run(test.feed())[0], f32({5, 4, 4, 5}, singles)));
}

TEST_P(Pitfall, HighRanksKeepTheirOrder) {
  TestGraph test;
  const std::string bits = test.add(
      "Reshape", {test.input(counting({4, 2, 2, 2, 2})), test.constant(i64({2, 2, 2, 2, 2, 2}))});
  test.output(test.add("Transpose", {bits}));
  Values reversed(64);
  for (int i = 0; i < 64; ++i) {
    for (int bit = 0; bit < 6; ++bit) reversed[i] += (i >> bit & 1) << (5 - bit);
  }
  EXPECT_TRUE(same(run(test)[0], f32({2, 2, 2, 2, 2, 2}, reversed)));
}

TEST_P(Pitfall, LargeArgumentsDoNotOverflow) {
  EXPECT_TRUE(near(run("Softmax", {f32({5}, {1008, 1018, 1028, 1038, 1048})}),
                   f32({5}, {0, 0, 0, 4.54e-5, 0.9999546}), 1e-6));
  EXPECT_TRUE(
      near(run("Gelu", {filled({17}, -13.24)}, {{"approximate", "tanh"}}), filled({17}, 0)));
  EXPECT_TRUE(
      near(run("Sigmoid", {f32({4}, {-200, 200, -INFINITY, INFINITY})}), f32({4}, {0, 1, 0, 1})));
}

TEST_P(Pitfall, AHalfSumDoesNotOverflowOnItsWayToAMean) {
  TestGraph test;
  const std::string sum = test.add("ReduceSum", {test.input(filled({112, 112}, 8, DataType::F16))});
  test.output(test.add("Div", {sum, test.constant(filled({}, 12544, DataType::F16))}));
  EXPECT_TRUE(same(run(test)[0], filled({1, 1}, 8, DataType::F16)));
}

TEST_P(Pitfall, ALongSumStaysAccurate) {
  EXPECT_TRUE(near(run("ReduceMean", {filled({1 << 21}, 0.1)}), filled({1}, 0.1), 0, 2e-5));
}

}  // namespace
}  // namespace ocellus::testing
