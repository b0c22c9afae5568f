// Corners of the code generator that random graphs of floats do not reach.
#include <cmath>
#include <numbers>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

void expect_both_schedules_agree(const TestGraph& test, bool are_stand_ins = false) {
  const auto run = [&](SessionOptions options) {
    options.inputs_are_stand_ins = are_stand_ins;
    return test.run(options);
  };
  const std::vector<Tensor> expected = run(on_reference());
  EXPECT_TRUE(all_agree(run(on_opencl(Schedule::Cpu)), expected));
  EXPECT_TRUE(all_agree(run(on_opencl(Schedule::Gpu)), expected));
}

using IntegerType = ::testing::TestWithParam<DataType>;
INSTANTIATE_TEST_SUITE_P(, IntegerType,
                         ::testing::Values(DataType::I8, DataType::U8, DataType::I16, DataType::U16,
                                           DataType::I32, DataType::U32, DataType::I64,
                                           DataType::U64),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST_P(IntegerType, WrapsAndDividesLikeTheEvaluator) {
  const Shape edges = {0,     1,      -1,        7,         -128,      127,      255,
                       32767, -32768, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
  TestGraph test;
  const std::string a = test.input(make_integer_tensor(GetParam(), {13, 1}, edges));
  const std::string b = test.input(make_integer_tensor(GetParam(), {13}, edges));
  // Chained by exclusive or, so that they make one kernel, and any wrong bit shows.
  std::string all = test.add("Neg", {test.add("Abs", {test.add("BitwiseNot", {b})})});
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Mod", "Min"})
    all = test.add("BitwiseXor", {all, test.add(op, {a, b})});
  for (const char* direction : {"LEFT", "RIGHT"}) {
    all = test.add("BitwiseXor", {all, test.add("BitShift", {a, b}, {{"direction", direction}})});
  }
  const Tensor reals =
      f32({13}, {0, -0.9, 1.9, -1.9, 200, -200, 7e4, 3e9, -3e9, 1e20, -1e20, INFINITY, NAN});
  test.output(test.add("BitwiseXor", {all, test.add("CastLike", {test.input(reals), a})}));
  // A division by 0 fails a run, but kernels compute it first, and in rows that nobody reads.
  expect_both_schedules_agree(test, /*are_stand_ins=*/true);
}

TEST(Kernels, RowsOfHalvesMayStartAtAnyAddress) {
  const Shape shape = {2, 2, 5, 2};
  const TestGraph test =
      single_node("Where", {make_integer_tensor(DataType::Bool, {2, 1, 1, 1}, {1, 0}),
                            filled(shape, 1.5, DataType::F16), filled(shape, -2, DataType::F16)});
  Values expected(20, 1.5);
  expected.resize(40, -2);
  EXPECT_TRUE(
      same(test.run(on_opencl(Schedule::Cpu))[0], make_tensor(DataType::F16, shape, expected)));
}

TEST(Kernels, ExpErfAndTanhAreWithinThreeUnitsInTheLastPlace) {
  Values x = {0, -0.0, INFINITY, -INFINITY, NAN, 1e-30, 88.72, 88.73, -1e30, 1e30};
  for (double size = 1e-4; size < 110; size *= 1.0003) x.insert(x.end(), {size, -size});
  TestGraph test;
  const std::string input = test.input(f32({std::ssize(x)}, x));
  for (const char* op : {"Exp", "Erf", "Tanh"}) test.output(test.add(op, {input}));
  // Of helpers/math.cl. Other drivers use their own, which are held to OpenCL's wider bounds.
  if (!Session(test.model(), on_opencl()).device().platform.starts_with("Portable"))
    GTEST_SKIP() << "needs PoCL";
  const std::vector<Tensor> actual = test.run(on_opencl());
  const std::vector<Tensor> expected = test.run(on_reference());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_TRUE(near(actual[i], expected[i], 0x1p-148, 3 * 0x1p-24)) << i;
}

TEST(Kernels, SinAndCosAreWithinThreeUnitsInTheLastPlace) {
  Values x = {0, INFINITY, -INFINITY, NAN, 1e-30, 0x1p16, 3e9, -1e30};
  for (double size = 1e-4; size < 0x1p16; size *= 1.001) x.insert(x.end(), {size, -size});
  // Near their zeros, where most of the argument cancels.
  for (int quarters = 1; quarters < 41000; ++quarters) x.push_back(quarters * std::numbers::pi / 2);
  TestGraph test;
  const std::string input = test.input(f32({std::ssize(x)}, x));
  for (const char* op : {"Sin", "Cos"}) test.output(test.add(op, {input}));
  if (!Session(test.model(), on_opencl()).device().platform.starts_with("Portable"))
    GTEST_SKIP() << "needs PoCL";
  const std::vector<Tensor> actual = test.run(on_opencl());
  const std::vector<Tensor> expected = test.run(on_reference());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_TRUE(near(actual[i], expected[i], 0, 3 * 0x1p-24)) << i;
}

TEST(Kernels, AWindowTooLargeToStageStillRuns) {
  expect_both_schedules_agree(
      single_node("MatMul", {random_tensor({3, 70001}, 1), random_tensor({70001, 18}, 2)}));
}

TEST(Kernels, AWideDepthwiseWindowIsTakenTapByTap) {
  expect_both_schedules_agree(
      single_node("Conv", {random_tensor({1, 5, 6, 40}, 1), random_tensor({5, 1, 2, 31}, 2)},
                  {{"group", 5}, {"pads", Shape{1, 15, 0, 15}}}));
}

TEST(Kernels, AStoreOf64BitsIsDoneLaneByLane) {
  TestGraph test;
  const std::string sums =
      test.add("MatMul", {test.input(counting({3, 4})), test.constant(counting({4, 21}))});
  expect_both_schedules_agree(
      test.output(test.add("Cast", {sums}, {{"to", to_onnx_type(DataType::I64)}})));
}

TEST(Kernels, TeamsShareLongReductionsAlongAnyAxis) {
  for (const int64_t axis : {0, 1}) {
    expect_both_schedules_agree(
        single_node("Softmax", {random_tensor({131, 259}, 1)}, {{"axis", axis}}));
    expect_both_schedules_agree(
        single_node("ArgMax", {random_tensor({131, 259}, 1)}, {{"axis", axis}}));
  }
}

TEST(Kernels, IndicesOutOfRangeAreAnErrorAndReadNothingOutside) {
  const TestGraph test =
      single_node("Gather", {counting({5}), i64({-1, 5, INT64_MAX, -6, INT64_MIN})});
  SessionOptions options = on_opencl();
  EXPECT_TRUE(fails_with([&] { test.run(options); }, {"Gather", "from -5 to 4"}));
  options.inputs_are_stand_ins = true;
  EXPECT_TRUE(same(test.run(options)[0], f32({5}, {4, 4, 4, 0, 0})));
}

}  // namespace
}  // namespace ocellus::testing
