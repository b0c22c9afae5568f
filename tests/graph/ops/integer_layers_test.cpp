// Quantised layers, which must give the same integers on every device and with every instruction.
#include <cmath>

#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "graph/primitives/rewrite.h"
#include "tests/support/by_hand.h"
#include "tests/support/forced_family.h"

namespace ocellus::testing {
namespace {

Tensor random_bytes(const Shape& shape, unsigned seed, DataType type) {
  std::mt19937 random(seed);
  std::vector<int64_t> values(element_count(shape));
  for (int64_t& x : values)
    x = static_cast<int64_t>(random() % 256) - (type == DataType::I8 ? 128 : 0);
  return make_integer_tensor(type, shape, values);
}

/// Builds a graph in QDQ form, with random types and zero points.
class QuantisedGraph {
 public:
  /// Most counts of channels are multiples of `granule`.
  QuantisedGraph(unsigned seed, int64_t largest, int64_t granule = 1)
      : random_(seed), largest_(largest), granule_(granule), channels_(pick(1, largest)) {
    const DataType type = any_type();
    const Shape shape = {pick(1, 2), channels_, pick(3, 9), pick(3, 14)};
    last_ = test.add("DequantizeLinear",
                     {test.input(random_bytes(shape, seed, type)), scalar(0.02), any_zero(type)});
  }

  void convolve(const std::string& op, int64_t groups, int64_t channels) {
    if (groups == 1) channels = round_up(channels, granule_);
    const int64_t taps = pick(1, 3);
    const bool is_transposed = op == "ConvTranspose";
    const Shape shape = is_transposed ? Shape{channels_, channels, taps, taps}
                                      : Shape{channels, channels_ / groups, taps, taps};
    const std::string sums = test.add(
        op,
        {last_, weights(shape, is_transposed ? 1 : 0, channels_ / groups * taps * taps),
         test.constant(random_tensor({channels}, random_()))},
        {{"group", groups}, {"pads", Shape(4, taps / 2)}, {"strides", Shape{1, pick(1, 2)}}});
    channels_ = channels;
    requantise(sums);
  }

  void multiply() {
    const std::string rows = test.add("Transpose", {last_}, {{"perm", Shape{0, 2, 3, 1}}});
    const int64_t channels = round_up(pick(1, largest_), granule_);
    const std::string sums =
        test.add("MatMul", {rows, weights({channels_, channels}, 1, channels_)});
    channels_ = channels;
    requantise(test.add("Transpose", {sums}, {{"perm", Shape{0, 3, 1, 2}}}));
  }

  void add_silu() {
    const std::string x = last_;
    requantise(test.add("Sigmoid", {x}));
    requantise(test.add("Mul", {x, last_}));
  }

  void add_residual() {
    const std::string x = last_;
    requantise(test.add("Conv", {x, weights({channels_, channels_, 1, 1}, 0, channels_)}));
    requantise(test.add("Relu", {test.add("Add", {x, last_})}));
  }

  void add_any() {
    switch (pick(0, 8)) {
      case 0: return convolve("Conv", channels_, channels_);
      case 1: return convolve("Conv", channels_ % 2 == 0 ? 2 : 1, 2 * pick(1, largest_ / 2));
      case 2: return convolve("ConvTranspose", 1, pick(1, largest_ / 2));
      case 3: return multiply();
      case 4: return add_silu();
      case 5: return add_residual();
      case 6:
        return requantise(test.add("MaxPool", {last_},
                                   {{"kernel_shape", Shape{2, 2}}, {"pads", Shape{0, 0, 1, 1}}}));
      case 7: return join();
      default: return convolve("Conv", 1, pick(1, largest_));
    }
  }

  TestGraph finish() { return test.output(bytes_); }

  TestGraph test;

 private:
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  DataType any_type() { return pick(0, 1) == 0 ? DataType::U8 : DataType::I8; }
  std::string scalar(double x) { return test.constant(f32({}, {x})); }

  std::string any_zero(DataType type) {
    const int64_t zero =
        std::array<int64_t, 5>{0, 128, 255, pick(100, 160), pick(60, 200)}[pick(0, 4)];
    return test.constant(make_integer_tensor(type, {}, {zero - (type == DataType::I8 ? 128 : 0)}));
  }

  std::string weights(const Shape& shape, int64_t axis, int64_t terms) {
    const DataType type = any_type();
    const std::string steps = test.constant(random_bytes(shape, random_(), type));
    const double scale = 0.01 / std::sqrt(terms);
    if (pick(0, 1) == 0)
      return test.add("DequantizeLinear", {steps, scalar(scale), any_zero(type)});
    Values scales = to_doubles(random_tensor({shape[axis]}, random_()));
    for (double& x : scales) x = scale * (1.5 + x);
    const Tensor zeros = pick(0, 1) == 0
                             ? random_bytes({shape[axis]}, random_(), type)
                             : filled({shape[axis]}, type == DataType::I8 ? 0 : 128, type);
    return test.add("DequantizeLinear",
                    {steps, test.constant(f32({shape[axis]}, scales)), test.constant(zeros)},
                    {{"axis", axis}});
  }

  void join() {
    const std::string x = last_;
    requantise(test.add("Tanh", {x}));
    channels_ *= 2;
    requantise(test.add("Concat", {x, last_}, {{"axis", 1}}));
  }

  void requantise(const std::string& x) {
    const std::string scale = scalar(0.003 * static_cast<double>(pick(5, 12)));
    const std::string zero = any_zero(any_type());
    bytes_ = test.add("QuantizeLinear", {x, scale, zero});
    last_ = test.add("DequantizeLinear", {bytes_, scale, zero});
  }

  std::mt19937 random_;
  int64_t largest_;
  int64_t granule_;
  int64_t channels_;
  std::string last_;
  std::string bytes_;
};

void expect_everywhere(const TestGraph& test, const Tensor& expected) {
  for (const Instructions instructions :
       {Instructions::Best, Instructions::Avx2, Instructions::Portable}) {
    SessionOptions options = on_opencl(Schedule::Cpu);
    options.instructions = instructions;
    for (const char* family : {"", "winograd"}) {
      if (*family != 0 && instructions != Instructions::Avx2) continue;
      options.kernel_family = family;
      EXPECT_TRUE(same(test.run(options)[0], expected)) << static_cast<int>(instructions) << family;
    }
  }
  SessionOptions options = on_backend("gpu_kernels");
  for (const char* family : {"", "tiled", "blocked", "tensor_cores", "pipelined", "warpgroups"}) {
    if (!lack_for(family).empty()) continue;
    options.kernel_family = family;
    EXPECT_TRUE(same(test.run(options)[0], expected)) << family;
  }
  EXPECT_TRUE(same(test.run(on_opencl(Schedule::Mobile))[0], expected));
}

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
TEST(IntegerLayers, AGroupedLayerWithARaggedStoreRunsInAChain) {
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
    if (device.kind != DeviceKind::Cpu || device.dot_terms == 1)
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
