// The passes for the networks that make pictures: dense blocks, upsampling and group norms.
#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "graph/primitives/rewrite.h"
#include "tests/support/layers.h"
#include "tests/support/open_graph.h"

namespace ocellus::testing {
namespace {

/// So slow that any saving in products is worth a launch.
constexpr DeviceTraits kSlowGpu = {.launches_are_expensive = true,
                                   .costs = {.operations_per_second = 1e3}};
constexpr DeviceTraits kCpu = {.takes_serial_forms = true};

/// After checking that it gives what the unfused program gives.
Program checked_program(const TestGraph& test, const DeviceTraits& device) {
  Plan plan = make_plan(lower(test.graph, test.shapes()).program, device);
  EXPECT_TRUE(all_agree(evaluate(plan.program, {test.inputs.begin(), test.inputs.end()}),
                        test.run(on_reference())));
  return std::move(plan.program);
}

/// With the rows and columns of its one input left open.
OpenGraph with_open_sides(TestGraph test, std::vector<Shape> shapes) {
  for (const int axis : {2, 3}) (*test.graph.inputs[0].shape)[axis] = {};
  return {std::move(test), std::move(shapes)};
}

TestGraph dense_block(bool normalises) {
  TestGraph test;
  std::vector<std::string> parts = {
      add_convolution(test, test.input(random_tensor({2, 3, 6, 7}, 1)), {3, 8})};
  for (int64_t depth = 8; depth <= 20; depth += 4) {
    std::string all = depth == 8 ? parts[0] : test.add("Concat", parts, {{"axis", 1}});
    if (normalises) {
      const auto parameter = [&] { return add_weights(test, {depth}, 1); };
      all = test.add("BatchNormalization", {all, parameter(), parameter(), parameter(),
                                            test.constant(filled({depth}, 2))});
    }
    parts.push_back(add_convolution(test, all, {depth, 4, 3}));
  }
  return test.output(parts.back());
}

TEST(NestConcats, ADenseBlockCopiesNothing) {
  EXPECT_EQ(checked_program(dense_block(false), {}).primitives.size(), 5U);
}

TEST(NestConcats, ABatchNormAfterAConcatIsOneKernel) {
  // Five layers, and a norm before four of them. The last norm is partly in its layer's epilogue.
  EXPECT_EQ(checked_program(dense_block(true), {}).primitives.size(), 9U);
}

TEST(NestConcats, TellsOtherOrdersAndAxesApart) {
  TestGraph test;
  const auto part = [&](unsigned seed) {
    return test.add("Sin", {test.input(random_tensor({3, 4}, seed))});
  };
  const std::string a = part(1);
  const std::string b = part(2);
  const std::string c = part(3);
  const std::vector<std::pair<std::vector<std::string>, int64_t>> concats = {
      {{a, b}, 0}, {{a, b, c}, 1}, {{b, a, c}, 0}, {{c, a, b, a, b}, 0}, {{a, c, b}, 0}};
  for (const auto& [parts, axis] : concats)
    test.output(test.add("Softmax", {test.add("Concat", parts, {{"axis", axis}})}));
  checked_program(test, {});
}

TEST(NestConcats, ADenseBlockIsRightAtEverySize) {
  for (const SessionOptions& options : {on_host(), on_opencl(Schedule::Gpu)}) {
    expect_right_at_every_size(
        with_open_sides(dense_block(false), {{2, 3, 6, 7}, {2, 3, 11, 5}, {2, 3, 3, 20}}), options);
  }
}

TestGraph upsampled_layer(const Values& scales, const Convolution& layer, int64_t side = 5) {
  TestGraph test;
  const std::string x = test.input(random_tensor({2, layer.depth, side, side + 1}, 1));
  const std::string large =
      test.add("Resize", {x, "", test.constant(f32({4}, {1, 1, scales[0], scales[1]}))},
               {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  return test.output(test.add("Relu", {add_convolution(test, large, layer)}));
}

std::vector<int64_t> taps_of_layers(const Program& program) {
  std::vector<int64_t> taps;
  for (const Primitive& primitive : program.primitives) {
    if (primitive.contraction() != nullptr) taps.push_back(primitive.contraction()->taps());
  }
  std::ranges::sort(taps);
  return taps;
}

TEST(FoldUpsampling, LeavesEachPhaseTheTapsThatMeetDifferentPixels) {
  const auto taps = [](const Values& scales, const Convolution& layer) {
    return taps_of_layers(checked_program(upsampled_layer(scales, layer), kSlowGpu));
  };
  EXPECT_EQ(taps({2, 2}, {4, 6, 3}), Shape(4, 4));
  EXPECT_EQ(taps({2, 2}, {4, 6, 5, 1, 2}), Shape(4, 9));
  EXPECT_EQ(taps({1, 2}, {4, 6, 3}), Shape(2, 6));
  EXPECT_EQ(taps({3, 2}, {4, 6, 3}), (Shape{2, 2, 4, 4, 4, 4}));
}

TEST(FoldUpsampling, LeavesStridedDilatedAndSmallLayers) {
  const auto taps = [](const Convolution& layer, const DeviceTraits& device) {
    return taps_of_layers(checked_program(upsampled_layer({2, 2}, layer), device));
  };
  EXPECT_EQ(taps({4, 6, 3, 2}, kSlowGpu), Shape{9});
  EXPECT_EQ(taps({4, 6, 3, 1, 1, 2}, kSlowGpu), Shape{9});
  EXPECT_EQ(taps({4, 6, 3}, {.launches_are_expensive = true}), Shape{9});
}

TEST(FoldUpsampling, IsRightAtEverySize) {
  // Large enough to be folded for the GPU that a CPU stands in for.
  expect_right_at_every_size(with_open_sides(upsampled_layer({2, 2}, {64, 64, 3}, 24),
                                             {{2, 64, 24, 25}, {2, 64, 3, 7}, {2, 64, 9, 2}}),
                             on_opencl(Schedule::Gpu));
}

enum class NormForm : std::uint8_t { Operator, Reshaped, SpelledOut, Instance };

/// Of a layer's 12 channels, in 3 groups or in 12. The layer's results lie around `offset`.
TestGraph group_norm(NormForm form, const Shape& sides, double offset = 0) {
  TestGraph test;
  const std::string layer =
      add_convolution(test, test.input(random_tensor({2, 3, sides[0], sides[1]}, 1)), {3, 12});
  const std::string x = test.add("Add", {layer, test.constant(f32({}, {offset}))});
  const auto parameter = [&](int64_t count) { return add_weights(test, {count}, 1); };
  if (form == NormForm::Operator) {
    return test.output(
        test.add("GroupNormalization", {x, parameter(12), parameter(12)}, {{"num_groups", 3}}));
  }
  if (form == NormForm::Instance)
    return test.output(test.add("InstanceNormalization", {x, parameter(12), parameter(12)}));
  const std::string groups = test.add("Reshape", {x, test.constant(i64({0, 3, -1}))});
  std::string normal;
  if (form == NormForm::Reshaped) {
    normal = test.add("InstanceNormalization", {groups, parameter(3), parameter(3)});
  } else {
    const auto mean = [&](const std::string& y) {
      return test.add("ReduceMean", {y, test.constant(i64({2}))});
    };
    const std::string deviation = test.add("Sub", {groups, mean(groups)});
    const std::string variance = mean(test.add("Pow", {deviation, test.constant(f32({}, {2}))}));
    normal = test.add("Div", {deviation, test.add("Sqrt", {variance})});
  }
  return test.output(test.add("Reshape", {normal, test.add("Shape", {x})}));
}

/// The Maps that sum over a tensor of that many elements.
int64_t count_passes(const Program& program, int64_t elements) {
  return std::ranges::count_if(program.primitives, [&](const Primitive& primitive) {
    return std::ranges::any_of(find_all(primitive.value, Op::Reduce), [&](const Expr& sum) {
      return std::ranges::any_of(find_all(sum, Op::Load), [&](const Expr& node) {
        return node->depends_on(sum->id) &&
               element_count(program.tensors[node->id].shape).is(elements);
      });
    });
  });
}

constexpr std::array kNormForms = {NormForm::Operator, NormForm::Reshaped, NormForm::SpelledOut,
                                   NormForm::Instance};

TEST(SplitMoments, EachFormOfGroupNormSumsItsInputInOneKernel) {
  for (const NormForm form : kNormForms) {
    for (const Shape& sides : {Shape{32, 32}, Shape{37, 41}}) {
      const Program program = checked_program(group_norm(form, sides), kSlowGpu);
      EXPECT_EQ(count_passes(program, 24 * sides[0] * sides[1]), 1) << static_cast<int>(form);
      EXPECT_TRUE(std::ranges::any_of(program.primitives, [](const Primitive& primitive) {
        return primitive.is_map() && primitive.value->op == Op::Select &&
               primitive.value->bound != 0;
      })) << static_cast<int>(form);
    }
  }
}

TEST(SplitMoments, KernelsAreRightAtEverySize) {
  for (const NormForm form : {NormForm::Reshaped, NormForm::Instance}) {
    const OpenGraph open =
        with_open_sides(group_norm(form, {37, 41}), {{2, 3, 37, 41}, {2, 3, 64, 32}, {2, 3, 5, 3}});
    for (const SessionOptions& options :
         {on_opencl(Schedule::Gpu), on_opencl(Schedule::Cpu), on_host()})
      expect_right_at_every_size(open, options);
  }
}

TEST(SplitMoments, AMeanFarAboveTheSpreadDoesNotCancelTheVariance) {
  // The inputs round by 3e-5. A mean of squares would be off by a fifth of the variance.
  const TestGraph test = group_norm(NormForm::Operator, {37, 41}, 1000);
  for (const SessionOptions& options :
       {on_opencl(Schedule::Gpu), on_opencl(Schedule::Cpu), on_host()})
    EXPECT_LT(relative_error(test.run(options), test.run(on_reference())), 3e-4);
}

TEST(SplitMoments, ACpuSumsItsInputInOneKernelToo) {
  const Program program = checked_program(group_norm(NormForm::Reshaped, {32, 32}), kCpu);
  EXPECT_EQ(count_passes(program, 24 * 32 * 32), 1);
}

/// Six boxes, some of which pass the edges, on two pictures that are inputs, and so lie in planes.
TestGraph aligned_boxes(int64_t channels, int64_t bins, int64_t samples) {
  TestGraph test;
  const std::string x = test.input(random_tensor({2, channels, 9, 11}, 1));
  const std::string boxes =
      test.constant(f32({6, 4}, {0, 0, 10, 8,  1.5, 2.25, 4,   7, -3, -2, 5, 4,
                                 7, 5, 14, 12, 3,   3,    3.5, 3, 2,  1,  9, 2.5}));
  return test.output(
      test.add("RoiAlign", {x, boxes, test.constant(i64({0, 1, 1, 0, 1, 0}))},
               {{"output_height", bins}, {"output_width", bins}, {"sampling_ratio", samples}}));
}

/// Whether the one Map that samples finds its source's channels side by side.
bool samples_whole_vectors(const Program& program, int64_t channels) {
  const auto map = std::ranges::find_if(
      program.primitives, [](const Primitive& primitive) { return primitive.value->bound != 0; });
  return std::ranges::any_of(map->reads(), [&](TensorId id) {
    const TensorSlot& slot = program.tensors[id];
    return slot.shape.size() == 4 && slot.shape.back().is(channels) && slot.strides.back().is(1);
  });
}

TEST(StageSampledChannels, CopiesPlanesOnlyIfManyOfTheirElementsAreSampled) {
  for (const int64_t samples : {0, 2})
    EXPECT_TRUE(samples_whole_vectors(checked_program(aligned_boxes(20, 4, samples), kCpu), 20));
  EXPECT_FALSE(samples_whole_vectors(checked_program(aligned_boxes(20, 1, 1), kCpu), 20));
  EXPECT_FALSE(samples_whole_vectors(checked_program(aligned_boxes(3, 4, 2), kCpu), 3));
}

TEST(StageSampledChannels, KernelsAreRightAtEverySize) {
  TestGraph grid;
  const std::string x = grid.input(random_tensor({2, 20, 9, 11}, 1));
  grid.output(grid.add("GridSample", {x, grid.constant(random_tensor({2, 13, 12, 2}, 2))}));
  for (const TestGraph& test : {aligned_boxes(20, 4, 0), grid}) {
    const OpenGraph open = with_open_sides(test, {{2, 20, 9, 11}, {2, 20, 17, 3}, {2, 20, 1, 1}});
    for (const SessionOptions& options : {on_opencl(Schedule::Cpu), on_host()})
      expect_right_at_every_size(open, options);
  }
}

}  // namespace
}  // namespace ocellus::testing
