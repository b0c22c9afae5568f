// Quantised layers, which must give the same integers on every device and with every instruction.
#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "graph/primitives/rewrite.h"
#include "tests/support/by_hand.h"
#include "tests/support/quantised_graph.h"

namespace ocellus::testing {
namespace {

TestGraph random_quantised_graph(unsigned seed) {
  // Tensor cores copy vectors of 16 depths as they are stored.
  QuantisedGraph graph(seed, 70, seed % 2 == 0 ? 1 : 16);
  for (int step = 0; step < 4; ++step) graph.add_any();
  return graph.finish();
}

using RandomQuantisedGraph = ::testing::TestWithParam<unsigned>;
INSTANTIATE_TEST_SUITE_P(, RandomQuantisedGraph, ::testing::Range(0U, is_full_run() ? 120U : 6U));

TEST_P(RandomQuantisedGraph, GivesTheReferencesIntegersEverywhere) {
  const TestGraph test = random_quantised_graph(GetParam());
  expect_everywhere(test, test.run(on_reference())[0]);
}

// The two branches of such a store must not share a register of the warp: BODY, in prelude.cl.
TEST(IntegerLayers, AGroupedLayerWithARaggedStoreRunsInAPersistentKernel) {
  const TestGraph test = random_quantised_graph(58);
  expect_everywhere(test, test.run(on_reference())[0]);
}

TEST(IntegerLayers, EachFormOfThePlannerGivesTheReferencesIntegers) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    QuantisedGraph graph(1000 + seed, seed % 5 == 0 ? 60 : 12);
    for (int step = 0; step < 3; ++step) graph.add_any();
    const TestGraph test = graph.finish();
    const Tensor expected = test.run(on_reference())[0];
    for (const auto& [terms, copies] : {std::pair(1, false), {2, false}, {4, false}, {4, true}}) {
      const Plan plan = make_plan(lower(test.graph, test.shapes()).program,
                                  {.dot_terms = terms, .copies_bytes = copies});
      EXPECT_TRUE(same(evaluate(plan.program, {test.inputs[0]})[0], expected))
          << seed << ' ' << terms << ' ' << copies;
    }
  }
}

TEST(IntegerLayers, ASumPast2To24IsExact) {
  constexpr int64_t kDepth = 515;
  for (const int64_t zero : {0, 128, 255}) {
    const int64_t x = zero == 255 ? 0 : 255;
    TestGraph test;
    const auto byte = [&](int64_t value) {
      return test.constant(make_integer_tensor(DataType::U8, {}, {value}));
    };
    test.output(test.add(
        "ConvInteger",
        {test.input(make_integer_tensor(DataType::U8, {1, kDepth, 1, 3}, Shape(3 * kDepth, x))),
         test.constant(filled({2, kDepth, 1, 3}, 255, DataType::U8)), byte(zero), byte(0)},
        {{"pads", Shape{0, 1, 0, 1}}}));
    const int64_t tap = (x - zero) * 255 * kDepth;
    expect_everywhere(test,
                      make_integer_tensor(DataType::I32, {1, 2, 1, 3},
                                          {2 * tap, 3 * tap, 2 * tap, 2 * tap, 3 * tap, 2 * tap}));
  }
}

// Around a zero point of 128 no product passes 2^14, so 2^10 of them are exact as floats.
TEST(IntegerLayers, ZeroPointsBoundTheSumsOfTwoComputedTensors) {
  for (const int64_t depth : {1024, 1025}) {
    TestGraph test;
    const std::string zero = test.scalar(128, DataType::U8);
    test.output(
        test.add("MatMulInteger", {test.input(filled({1, depth}, 0, DataType::U8)),
                                   test.input(filled({depth, 1}, 0, DataType::U8)), zero, zero}));
    const Program program = make_plan(lower(test.graph, test.shapes()).program, {}).program;
    const auto product = std::ranges::find_if(program.primitives, &Primitive::contraction);
    ASSERT_NE(product, program.primitives.end());
    EXPECT_EQ(product->contraction()->type(), depth == 1024 ? DataType::F32 : DataType::I32);
    EXPECT_TRUE(same(evaluate(program, {test.inputs[0], test.inputs[1]})[0],
                     make_integer_tensor(DataType::I32, {1, 1}, {128 * 128 * depth})));
  }
}

TEST(IntegerLayers, ScalesFollowTheirAxisThroughATranspose) {
  for (const int64_t axis : {0, 1}) {
    TestGraph test;
    const auto bytes = [](const Shape& shape, const Shape& values) {
      return make_integer_tensor(DataType::U8, shape, values);
    };
    const std::string x =
        test.add("DequantizeLinear", {test.input(bytes({1, 2}, {1, 10})), test.scalar(1)});
    const std::string weights =
        test.add("DequantizeLinear",
                 {test.constant(bytes({2, 2}, {3, 5, 7, 9})), test.constant(f32({2}, {2, 4})),
                  test.constant(bytes({2}, {1, 2}))},
                 {{"axis", axis}});
    test.output(test.add("MatMul", {x, test.transpose(weights, {1, 0})}));
    // The weights are {{4, 8}, {20, 28}} or {{4, 12}, {12, 28}} before they are transposed.
    EXPECT_TRUE(same(test.run(on_reference())[0],
                     f32({1, 2}, axis == 0 ? Values{84, 300} : Values{124, 292})));
    // Scales along the depth cannot be taken out of the sum.
    const Program program = lower(test.graph, test.shapes()).program;
    const auto product = std::ranges::find_if(program.primitives, &Primitive::contraction);
    ASSERT_NE(product, program.primitives.end());
    EXPECT_EQ(product->contraction()->quantised.has_value(), axis == 0);
  }
}

bool takes_winograd(const TestGraph& test, const Tensor& expected) {
  SessionOptions options = on_opencl(Schedule::Cpu);
  options.instructions = Instructions::Avx2;
  options.kernel_family = "winograd";
  Session session(test.model(), options);
  EXPECT_TRUE(same(session.run(test.feed())[0], expected));
  return session.plan(test.feed()).kernels.back().schedule.starts_with("winograd");
}

class IntegerWinograd : public ::testing::Test {
  void SetUp() override {
    const opencl::Capabilities device =
        ByHand(random_quantised_graph(0), on_opencl(Schedule::Cpu)).target.device;
    if (device.kind != DeviceKind::Cpu || device.dots.terms == 1)
      GTEST_SKIP() << "needs a CPU with AVX2 as the default device";
  }
};

TestGraph integer_convolution(const Tensor& x, int64_t zero, const Tensor& weights, int64_t pad) {
  TestGraph test;
  return test.output(test.add("ConvInteger",
                              {test.input(x), test.constant(weights),
                               test.constant(make_integer_tensor(x.type(), {}, {zero}))},
                              {{"pads", Shape(4, pad)}}));
}

TEST_F(IntegerWinograd, IsExactOnRaggedTilesAndChannels) {
  for (const auto& [depth, zero] : {std::pair(9, 0), {35, 128}, {150, 255}}) {
    const TestGraph test =
        integer_convolution(random_bytes({2, depth, 9, 14}, 1, DataType::U8), zero,
                            random_bytes({21, depth, 3, 3}, 2, DataType::I8), 1);
    EXPECT_TRUE(takes_winograd(test, test.run(on_reference())[0])) << depth;
  }
}

// 57 * 9 * 255 * 255 is just below 2^25, and 58 times as much is above.
TEST_F(IntegerWinograd, TakesTheLargestSumsThatItCanHoldAndNoLarger) {
  for (const auto& [depth, zero] : {std::pair(57, 0), {57, 255}, {58, 0}, {58, 255}}) {
    const int64_t x = 255 - zero;
    const TestGraph test = integer_convolution(
        make_integer_tensor(DataType::U8, {1, depth, 6, 6}, Shape(36 * depth, x)), zero,
        filled({8, depth, 3, 3}, 255, DataType::U8), 0);
    const Shape sums(8 * 16, (x - zero) * 255 * 9 * depth);
    EXPECT_EQ(takes_winograd(test, make_integer_tensor(DataType::I32, {1, 8, 4, 4}, sums)),
              depth == 57);
  }
}

TEST(IntegerLayers, APoolingTakesTheLargestValueWhateverTheScalesSign) {
  for (const auto& [scale, largest] : {std::pair(0.5, 95.0), {-0.5, 4.5}}) {
    TestGraph test;
    const std::string x =
        test.add("DequantizeLinear",
                 {test.input(make_integer_tensor(DataType::U8, {1, 1, 1, 3}, {1, 200, 7})),
                  test.constant(f32({}, {scale})), test.constant(filled({}, 10, DataType::U8))});
    test.output(test.add("MaxPool", {x}, {{"kernel_shape", Shape{1, 3}}}));
    expect_everywhere(test, f32({1, 1, 1, 1}, {largest}));
  }
}

TEST(IntegerLayers, AZeroPointMayComeAtRunTime) {
  TestGraph test;
  const std::vector<std::string> x =
      test.add_many(3, "DynamicQuantizeLinear", {test.input(random_tensor({7, 45}, 1))});
  test.output(
      test.add("MatMulInteger", {x[0], test.constant(random_bytes({45, 37}, 2, DataType::U8)), x[2],
                                 test.constant(random_bytes({37}, 3, DataType::U8))}));
  expect_everywhere(test, test.run(on_reference())[0]);
}

TEST(IntegerLayers, ABlockTakesAKernelForEachLayerWithBytesBetween) {
  QuantisedGraph graph(3, 20);
  graph.convolve("Conv", 1, 24);
  graph.add_silu();
  graph.add_residual();
  graph.convolve("Conv", 1, 8);
  const TestGraph test = graph.finish();
  const Program program =
      make_plan(lower(test.graph, test.shapes()).program, {.dot_terms = 2}).program;
  EXPECT_EQ(program.primitives.size(), 3U);
  for (const Primitive& primitive : program.primitives) {
    EXPECT_TRUE(is_byte(program.tensors[primitive.output].type));
    EXPECT_TRUE(find_all(primitive.value, Op::Exp).empty());
  }
  EXPECT_EQ(find_all(program.primitives[0].value, Op::ToIndex).size(), 1U);
}

TEST(IntegerLayers, AnActivationAheadOfAnAdditionIsALookupToo) {
  QuantisedGraph graph(4, 40, 16);
  graph.add_activated_residual();
  const TestGraph test = graph.finish();
  const Program program =
      make_plan(lower(test.graph, test.shapes()).program, {.dot_terms = 2}).program;
  ASSERT_EQ(program.primitives.size(), 1U);
  EXPECT_TRUE(find_all(program.primitives[0].value, Op::Exp).empty());
  EXPECT_TRUE(find_all(program.primitives[0].value, Op::Div).empty());
  expect_everywhere(test, test.run(on_reference())[0]);
}

TEST(SimulatedIntegers, RunClean) {
  QuantisedGraph graph(5, 18);
  graph.convolve("Conv", 1, 17);
  graph.add_silu();
  const TestGraph test = graph.finish();
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu})
    EXPECT_TRUE(same(test.run(on_opencl(schedule))[0], test.run(on_reference())[0]));
}

}  // namespace
}  // namespace ocellus::testing
