// How a quantised layer's sums reach the next tensor's quantised values.
#include <algorithm>

#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "graph/primitives/rewrite.h"
#include "tests/support/quantised_graph.h"

namespace ocellus::testing {
namespace {

constexpr float kInputScale = 0.02F;
constexpr float kWeightScale = 0.003F;
constexpr int64_t kWeight = 7;
constexpr int64_t kChannels = 16;

/// Each of 256 pixels has another value in all its channels, and a channel sums one of them.
struct OneLayer {
  TestGraph test;
  std::string sums;

  explicit OneLayer(const Shape& biases) {
    Shape values;
    Shape weights(kChannels * kChannels);
    for (int64_t i = 0; i < 256 * kChannels; ++i) values.push_back(i % 256);
    for (int64_t c = 0; c < kChannels; ++c) weights[c * (kChannels + 1)] = kWeight;
    const std::string x =
        test.input(make_integer_tensor(DataType::U8, {1, kChannels, 16, 16}, values));
    const Tensor factors = make_integer_tensor(DataType::I8, {kChannels, kChannels, 1, 1}, weights);
    const Tensor bias = make_integer_tensor(DataType::I32, {kChannels}, biases);
    sums = test.add(
        "Conv",
        {convert("DequantizeLinear", x, kInputScale, 100),
         test.add("DequantizeLinear", {test.constant(factors), scalar(kWeightScale)}),
         test.add("DequantizeLinear", {test.constant(bias), scalar(kInputScale * kWeightScale)})});
  }

  std::string scalar(double x) { return test.constant(f32({}, {x})); }
  std::string convert(const char* op, const std::string& x, float scale, int64_t zero,
                      DataType type = DataType::U8) {
    return test.add(op, {x, scalar(scale), test.constant(make_integer_tensor(type, {}, {zero}))});
  }
  Program plan(const DeviceTraits& device = {.dot_terms = 4}) const {
    return make_plan(lower(test.graph, test.shapes()).program, device).program;
  }
};

Shape spread_biases() {
  Shape biases;
  for (int64_t c = 0; c < kChannels; ++c) biases.push_back(211 * c - 1500);
  return biases;
}

/// As ONNX's QLinearConv says, and then between the values `least` and `most`.
Tensor expected_values(DataType type, float scale, int64_t zero, int64_t least, int64_t most) {
  Shape values;
  for (const int64_t bias : spread_biases()) {
    for (int64_t x = 0; x < 256; ++x) {
      const float real =
          static_cast<float>((x - 100) * kWeight + bias) * (kInputScale * kWeightScale / scale);
      values.push_back(std::clamp<int64_t>(std::llrint(real) + zero, least, most));
    }
  }
  return make_integer_tensor(type, {1, kChannels, 16, 16}, values);
}

// This scale is four times the sums', so that many sums are ties.
TEST(Rescaling, TakesTheSumWithItsBiasByOneFactor) {
  constexpr float kScale = 4 * (kInputScale * kWeightScale);
  for (const auto& [type, zero] :
       {std::pair(DataType::U8, 0), {DataType::U8, 131}, {DataType::I8, -128}, {DataType::I8, 5}}) {
    OneLayer layer(spread_biases());
    layer.test.output(layer.convert("QuantizeLinear", layer.sums, kScale, zero, type));
    const Tensor expected =
        expected_values(type, kScale, zero, lowest(type)->integer, highest(type)->integer);
    EXPECT_TRUE(same(layer.test.run(on_reference())[0], expected));
    expect_everywhere(layer.test, expected);
  }
}

TEST(Rescaling, AClampOnlyNarrowsTheQuantisedValues) {
  OneLayer layer(spread_biases());
  const std::string clipped =
      layer.test.add("Clip", {layer.sums, layer.scalar(-1), layer.scalar(0.0507)});
  layer.test.output(layer.convert("QuantizeLinear", layer.test.add("Relu", {clipped}), 0.001F, 30));
  expect_everywhere(layer.test, expected_values(DataType::U8, 0.001F, 30, 30, 81));
  const Program program = layer.plan();
  ASSERT_EQ(program.primitives.size(), 1U);
  const Primitive& kernel = program.primitives[0];
  EXPECT_EQ(find_all(kernel.value, Op::Mul).size(), 1U);
  EXPECT_EQ(find_all(kernel.value, Op::Max).size(), 1U);
  EXPECT_EQ(find_all(kernel.value, Op::Load).size(), 1U) << "the bias, less the zero point's share";
  for (const char* op : {"Conv", "Clip", "Relu"}) {
    const auto is_it = [&](int node) { return layer.test.graph.nodes[node].op == op; };
    EXPECT_TRUE(std::ranges::any_of(kernel.nodes, is_it)) << op;
  }
}

TEST(Rescaling, ABiasNearTheEndOfI32DoesNotWrap) {
  OneLayer layer(Shape(kChannels, INT32_MAX - 100));
  layer.test.output(layer.convert("QuantizeLinear", layer.sums, 1, 0));
  expect_everywhere(layer.test, filled({1, kChannels, 16, 16}, 255, DataType::U8));
}

TEST(Rescaling, AResultWithTwoReadersIsNotStoredAsSums) {
  OneLayer layer(spread_biases());
  layer.test.output(layer.convert("QuantizeLinear", layer.sums, 0.001F, 30));
  layer.test.output(layer.test.add("GlobalMaxPool", {layer.sums}));
  const Program program = layer.plan();
  EXPECT_EQ(program.tensors[program.primitives[0].output].type, DataType::F32);
}

TEST(Rescaling, APoolingThatKeepsItsScaleOnlyComparesBytes) {
  OneLayer layer(spread_biases());
  const std::string x = layer.convert(
      "DequantizeLinear", layer.convert("QuantizeLinear", layer.sums, 0.001F, 30), 0.001F, 30);
  const std::string pooled = layer.test.add("MaxPool", {x}, {{"kernel_shape", Shape{3, 3}}});
  layer.test.output(layer.convert("QuantizeLinear", pooled, 0.001F, 30));
  EXPECT_TRUE(find_all(layer.plan().primitives.back().value, Op::Rint).empty());
}

TEST(Rescaling, APictureIsQuantisedAsItIsPacked) {
  OneLayer parts(spread_biases());
  TestGraph& test = parts.test;
  const std::string values =
      parts.convert("QuantizeLinear", test.input(random_tensor({1, 3, 20, 20}, 1)), 0.01F, 120);
  const std::string weights = test.constant(random_bytes({8, 3, 3, 3}, 2, DataType::I8));
  test.output(test.add("Conv",
                       {parts.convert("DequantizeLinear", values, 0.01F, 120),
                        test.add("DequantizeLinear", {weights, parts.scalar(0.5)})},
                       {{"pads", Shape(4, 1)}, {"strides", Shape{2, 2}}}));
  EXPECT_EQ(parts.plan({.dot_terms = 4, .copies_bytes = true}).primitives.size(), 2U);
  expect_everywhere(test, test.run(on_reference())[0]);
}

}  // namespace
}  // namespace ocellus::testing
