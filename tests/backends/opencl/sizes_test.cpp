#include <set>

#include "backends/opencl/link/link.h"
#include "backends/opencl/schedule/choose.h"
#include "graph/lower/lower.h"
#include "tests/support/layers.h"
#include "tests/support/open_graph.h"

namespace ocellus::testing {
namespace {

using RandomOpenGraph = ::testing::TestWithParam<unsigned>;
INSTANTIATE_TEST_SUITE_P(, RandomOpenGraph, ::testing::Range(0U, is_full_run() ? 300U : 10U));
// A TopK of averages, whose index holds the very sum that it indexes.
INSTANTIATE_TEST_SUITE_P(NestedSums, RandomOpenGraph, ::testing::Values(261U));

TEST_P(RandomOpenGraph, BothSchedulesAreRightAtEverySize) {
  const OpenGraph open = random_open_graph(GetParam());
  expect_right_at_every_size(open, on_opencl(Schedule::Cpu));
  expect_right_at_every_size(open, on_opencl(Schedule::Gpu));
}

/// An input of which `open` are the open axes.
std::string open_input(TestGraph& test, const Shape& shape, const Shape& open,
                       DataType type = DataType::F32) {
  const std::string name = test.input(random_tensor(shape, 1, type));
  for (const int64_t axis : open) (*test.graph.inputs.back().shape)[axis] = {};
  return name;
}

/// How many programs it takes to run the graph on each tensor, with the right results.
int64_t programs_for(const TestGraph& test, const std::vector<Tensor>& inputs,
                     const SessionOptions& options = on_opencl()) {
  Session reference(test.model(), on_reference());
  Session session(test.model(), options);
  for (const Tensor& input : inputs) {
    const Outputs expected = reference.run({{"input0", input}});
    const Outputs actual = session.run({{"input0", input}});
    EXPECT_TRUE(all_agree({actual.begin(), actual.end()}, {expected.begin(), expected.end()}))
        << to_string(input.shape());
  }
  return session.counters().programs_compiled;
}

std::vector<Tensor> noise_of(const std::vector<Shape>& shapes, DataType type = DataType::F32) {
  std::vector<Tensor> tensors;
  for (const Shape& shape : shapes) tensors.push_back(random_tensor(shape, tensors.size(), type));
  return tensors;
}

TEST(RunTimeSizes, OneProgramServesAConvolutionalNetwork) {
  TestGraph test;
  const std::string x = add_convolution(test, open_input(test, {1, 5, 9, 9}, {2, 3}), {5, 32, 3});
  const std::string pooled =
      test.add("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});
  const std::string y = add_convolution(test, pooled, {32, 32, 3});
  test.output(
      test.add("Resize", {y, "", test.constant(f32({4}, {1, 1, 2, 2}))}, {{"mode", "linear"}}));
  const auto inputs = noise_of({{1, 5, 32, 48}, {1, 5, 17, 9}, {1, 5, 2, 3}, {1, 5, 61, 35}});
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu, Schedule::Mobile})
    EXPECT_EQ(programs_for(test, inputs, on_opencl(schedule)), 1);
}

TEST(RunTimeSizes, CountsOfPartsThatAgreeInEverySampleAreNotGuardedToAgree) {
  const auto sizes = std::make_shared<Sizes>(std::vector<Sizes::Argument>{{"width", 300}});
  const Extent width = sizes->argument(0);
  const Extent chunks = ceil_div(width, 80);
  const Extent finer = ceil_div(1000 * width, 80001);  // The same, for widths up to 80,000.
  const size_t guards = sizes->guards().size();
  const Extent first = as_own_dimension(chunks);
  const Extent second = as_own_dimension(finer);
  EXPECT_EQ(second.present(), 4);
  EXPECT_NE(index(first), index(second));
  EXPECT_EQ(sizes->guards().size(), guards);
  EXPECT_EQ(index(as_dimension(chunks)), index(as_dimension(finer)));
}

TEST(RunTimeSizes, OneProgramServesAttention) {
  TestGraph test;
  const std::string x = open_input(test, {1, 2, 9, 32}, {2});
  const std::string scores =
      test.add("MatMul", {x, test.add("Transpose", {x}, {{"perm", Shape{0, 1, 3, 2}}})});
  test.output(test.add("MatMul", {test.add("Softmax", {scores}), x}));
  const auto inputs = noise_of({{1, 2, 16, 32}, {1, 2, 1, 32}, {1, 2, 7, 32}, {1, 2, 131, 32}});
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu})
    EXPECT_EQ(programs_for(test, inputs, on_opencl(schedule)), 1);
}

TEST(RunTimeSizes, OneProgramResizesToAnotherTensorsShape) {
  TestGraph test;
  const std::string x = open_input(test, {1, 3, 9, 9}, {0, 2, 3});
  const std::string shape = test.add("Shape", {x});
  for (const std::string& source : {x, test.constant(random_tensor({1, 3, 7, 5}, 2))}) {
    for (const char* mode : {"linear", "cubic"})
      test.output(test.add("Resize", {source, "", "", shape}, {{"mode", mode}}));
  }
  EXPECT_EQ(programs_for(test, noise_of({{1, 3, 12, 16}, {1, 3, 4, 31}, {1, 3, 7, 5}})), 1);
}

TEST(RunTimeSizes, OneProgramServesEveryFrame) {
  TestGraph test;
  const std::string frame = open_input(test, {1, 9, 9, 3}, {1, 2}, DataType::U8);
  const Attributes size = {{"size", Shape{12, 16}}};
  test.output(test.add("CropResize", {frame, test.add("FitBox", {frame}, size)}, size));
  EXPECT_EQ(
      programs_for(test, noise_of({{1, 48, 64, 3}, {1, 5, 7, 3}, {1, 301, 77, 3}}, DataType::U8)),
      1);
}

TEST(RunTimeSizes, OneProgramServesEveryPyramid) {
  TestGraph test;
  const std::string frames = open_input(test, {2, 9, 9, 1}, {0, 1, 2}, DataType::U8);
  for (const char* border : {"replicate", "reflect101", "constant"}) {
    for (const char* scale : {"half", "orb"}) {
      const Attributes attributes = {{"scale", scale}, {"border", border}, {"border_value", 9.0F}};
      test.output(test.add_many(2, "GaussianPyramid", {frames}, attributes)[1]);
    }
  }
  // Odd and even, narrower than a vector, and wider than an item's share.
  const auto inputs = noise_of({{2, 48, 70, 1},
                                {3, 37, 131, 1},
                                {1, 64, 64, 1},
                                {2, 9, 33, 1},
                                {2, 2, 31, 1},
                                {2, 1, 1, 1},
                                {2, 3, 6, 1},
                                {1, 2, 40001, 1}},
                               DataType::U8);
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu})
    EXPECT_EQ(programs_for(test, inputs, on_opencl(schedule)), 1);
}

TEST(RunTimeSizes, OneProgramServesAnAntialiasedResize) {
  TestGraph test;
  const std::string x = open_input(test, {1, 2, 9, 9}, {2, 3});
  test.output(test.add("Resize", {x, "", "", test.constant(i64({1, 2, 6, 8}))},
                       {{"mode", "cubic"}, {"antialias", 1}}));
  const auto inputs = noise_of({{1, 2, 24, 40}, {1, 2, 6, 8}, {1, 2, 1, 3}, {1, 2, 701, 9}});
  for (const Schedule schedule : {Schedule::Gpu, Schedule::Mobile})
    EXPECT_EQ(programs_for(test, inputs, on_opencl(schedule)), 1);
}

TEST(RunTimeSizes, ACountThatDataDecidesCompilesNothing) {
  TestGraph test;
  const std::string x = test.input(filled({40}, 0));
  const std::string is_high = test.add("Greater", {x, test.constant(filled({}, 0.2))});
  test.output(test.add("Gather", {x, test.add("NonZero", {is_high})}));
  EXPECT_EQ(programs_for(test, noise_of(std::vector<Shape>(8, {40}))), 2);  // One for each region.
}

TEST(RunTimeSizes, AGuardOnOneDimensionLeavesTheOthersOpen) {
  TestGraph test;
  const std::string x =
      add_convolution(test, open_input(test, {1, 5, 12, 9}, {1, 2, 3}), {5, 8, 3, 2});
  const std::string pooled =
      test.add("MaxPool", {x}, {{"kernel_shape", Shape{6, 2}}, {"strides", Shape{1, 2}}});
  test.output(test.add("Squeeze", {pooled, test.constant(i64({2}))}));
  EXPECT_EQ(programs_for(test, noise_of({{1, 5, 12, 40}, {1, 5, 12, 23}, {1, 5, 12, 134}})), 1);
}

TEST(RunTimeSizes, ARangeOfFloatsFollowsASizeOrItsData) {
  const auto range_up_to = [](TestGraph& test, const std::string& end) {
    test.output(
        test.add("Range", {test.constant(filled({}, 0.25)), end, test.constant(filled({}, 0.5))}));
  };
  TestGraph by_size;
  const std::string size = by_size.add("Size", {open_input(by_size, {9}, {0})});
  range_up_to(by_size, by_size.add("Cast", {size}, {{"to", to_onnx_type(DataType::F32)}}));
  EXPECT_EQ(programs_for(by_size, noise_of({{9}, {12}, {31}})), 1);
  TestGraph by_data;
  range_up_to(by_data, by_data.input(filled({}, 0)));
  EXPECT_EQ(programs_for(by_data, {filled({}, 7.3), filled({}, 2.25), filled({}, 40)}), 2);
}

TEST(RunTimeSizes, OneProgramConvolvesWithAnyNumberOfFilters) {
  TestGraph test;
  const std::string filters = open_input(test, {9, 5, 3, 3}, {0});
  test.output(test.add("Conv", {test.constant(random_tensor({1, 5, 9, 8}, 2)), filters}));
  const auto inputs = noise_of({{6, 5, 3, 3}, {37, 5, 3, 3}, {1, 5, 3, 3}});
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu, Schedule::Mobile})
    EXPECT_EQ(programs_for(test, inputs, on_opencl(schedule)), 1);
}

/// A negative position is raised by whole periods, which must not take it past 32 bits.
TEST(RunTimeSizes, AWideBorderIsRightOnALongSignal) {
  TestGraph test;
  const std::string x = open_input(test, {9}, {0});
  for (const char* mode : {"reflect", "wrap"})
    test.output(test.add("Pad", {x, test.constant(i64({512, 512}))}, {{"mode", mode}}));
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu})
    EXPECT_EQ(programs_for(test, noise_of({{1000}, {160001}, {3}, {1}}), on_opencl(schedule)), 1);
}

TEST(RunTimeSizes, AStrideOfAnySizeLeavesTheLengthOpen) {
  TestGraph test;
  const std::string far = test.constant(i64({INT64_MAX}));
  const std::string zero = test.constant(i64({0}));
  test.output(test.add("Slice", {open_input(test, {9, 1000}, {0}), zero, far, zero, far}));
  EXPECT_EQ(programs_for(test, noise_of({{9, 1000}, {4, 1000}})), 1);
}

TEST(RunTimeSizes, ATableOfDoublesIsFoldedForADeviceWithoutThem) {
  TestGraph test;
  const std::string x = open_input(test, {9}, {0});
  const auto integer = [&](double value) {
    return test.constant(filled({}, value, DataType::I64));
  };
  const auto to = [&](DataType type, const std::string& name) {
    return test.add("Cast", {name}, {{"to", to_onnx_type(type)}});
  };
  const std::string places = test.add("Range", {integer(0), test.add("Size", {x}), integer(1)});
  test.output(
      test.add("Add", {x, to(DataType::F32, test.add("Sin", {to(DataType::F64, places)}))}));
  for (const bool has_f64 : {true, false}) {
    opencl::Target target;
    target.device.floats.has_f64 = has_f64;
    const Program program =
        make_plan(lower_for_any_size(test.graph, test.shapes()).program, traits_of(target)).program;
    const auto kernels = emit_kernels(program, target, choose_schedules(program, target));
    ASSERT_EQ(kernels.size(), 1);
    EXPECT_EQ(kernels[0].needs.doubles, has_f64);
  }
}

/// Slices of three rows, from places that follow no pattern.
TestGraph concat_of_slices(int64_t count, const Shape& open) {
  TestGraph test;
  const std::string x = open_input(test, {100, 6}, open);
  std::vector<std::string> parts;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * i * 37 % 97;
    parts.push_back(
        test.add("Slice", {x, test.constant(i64({start})), test.constant(i64({start + 3}))}));
  }
  return test.output(test.add("Concat", parts, {{"axis", 0}}));
}

TEST(LongConcat, ItsPartsShareAFewFunctions) {
  const TestGraph test = concat_of_slices(200, {});
  const opencl::Target target;
  const Program program =
      make_plan(lower(test.graph, test.shapes()).program, traits_of(target)).program;
  std::set<std::string> functions;
  for (const auto& kernel : emit_kernels(program, target, choose_schedules(program, target)))
    functions.insert(kernel.source);
  EXPECT_LE(functions.size(), 16);
}

TEST(LongConcat, PutsEachPartInItsPlace) {
  for (const Schedule schedule : {Schedule::Cpu, Schedule::Gpu}) {
    EXPECT_EQ(programs_for(concat_of_slices(40, {}), noise_of({{100, 6}}), on_opencl(schedule)), 1);
    EXPECT_EQ(programs_for(concat_of_slices(40, {1}), noise_of({{100, 6}, {100, 19}}),
                           on_opencl(schedule)),
              1);
  }
}

TEST(RunTimeSizes, ALaterSessionCompilesNothingForANewSize) {
  TestGraph test;
  test.output(add_convolution(test, open_input(test, {1, 5, 9, 9}, {2, 3}), {5, 16, 3}));
  const ScratchFolder cache;
  SessionOptions options = on_opencl();
  options.cache_dir = cache.path();
  EXPECT_EQ(programs_for(test, noise_of({{1, 5, 20, 30}}), options), 1);
  EXPECT_EQ(programs_for(test, noise_of({{1, 5, 41, 17}, {1, 5, 3, 8}}), options), 0);
}

TEST(RunTimeSizes, TheLogSaysWhyItCompilesAgain) {
  TestGraph test;
  const std::string x = open_input(test, {9}, {0});
  const std::string tail =
      test.add("Slice", {x, test.constant(i64({3})), test.constant(i64({1000}))});
  test.output(x).output(test.add("ReduceSum", {tail}));
  const std::string log =
      log_of([&] { EXPECT_EQ(programs_for(test, noise_of({{9}, {12}, {3}})), 2); });
  EXPECT_NE(log.find("(ReduceSum) needs"), std::string::npos) << log;
}

TEST(RunTimeSizes, ThePlanIsDescribedAtTheSizeThatIsAskedFor) {
  TestGraph test;
  const std::string x = add_convolution(test, open_input(test, {1, 5, 9, 9}, {2, 3}), {5, 16, 3});
  test.output(add_convolution(test, x, {16, 16, 3}));
  Session session(test.model(), on_opencl());
  session.prepare({{"input0", {1, 5, 20, 30}}});
  const InputShapes shapes = {{"input0", {1, 5, 41, 17}}};
  const PlanInfo open = session.prepare(shapes);
  const PlanInfo exact = Session(test.model().with_shapes(shapes), on_opencl()).prepare();
  EXPECT_EQ(session.counters().programs_compiled, 1);
  EXPECT_EQ(to_string(open.outputs.at(0)), to_string(exact.outputs.at(0)));
  EXPECT_EQ(open.peak_live_bytes, exact.peak_live_bytes);
  EXPECT_EQ(open.kernels.back().operations, exact.kernels.back().operations);
}

using SimulatedSizes = ::testing::TestWithParam<unsigned>;
INSTANTIATE_TEST_SUITE_P(, SimulatedSizes, ::testing::Range(0U, is_full_run() ? 40U : 4U));

/// Every tensor is an output, as that gives it a buffer of its own, whose bounds Oclgrind knows.
TEST_P(SimulatedSizes, RandomOpenGraphRunsClean) {
  if (list_devices().at(0).platform != "Oclgrind") GTEST_SKIP() << "needs Oclgrind";
  OpenGraph open = random_open_graph(1000 + GetParam(), 6, 12);
  for (const Node& node : open.test.graph.nodes) open.test.output(node.outputs[0]);
  expect_right_at_every_size(open, on_opencl(Schedule::Cpu));
  expect_right_at_every_size(open, on_opencl(Schedule::Gpu));
}

}  // namespace
}  // namespace ocellus::testing
