#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "graph/primitives/rewrite.h"
#include "tests/support/random_graph.h"

namespace ocellus::testing {
namespace {

Program lowered(const TestGraph& test) {
  Program program = lower(test.graph, test.shapes()).program;
  remove_dead_code(program);
  return program;
}

std::vector<Tensor> results_of(const Program& program, const TestGraph& test) {
  return evaluate(program, {test.inputs.begin(), test.inputs.end()});
}

/// The whole plan, after checking that it gives what the unfused program gives.
Plan planned(const TestGraph& test) {
  Plan plan = make_plan(lowered(test), {});
  EXPECT_TRUE(all_agree(results_of(plan.program, test), results_of(lowered(test), test)));
  return plan;
}

std::string convolve(TestGraph& test, const std::string& x, int64_t from, int64_t to) {
  const unsigned seed = test.graph.nodes.size();
  return test.add("Conv",
                  {x, test.constant(random_tensor({to, from, 3, 3}, seed)),
                   test.constant(random_tensor({to}, seed))},
                  {{"pads", Shape{1, 1, 1, 1}}});
}

TEST(RemoveDeadCode, DropsWhatNoOutputNeeds) {
  TestGraph test;
  const std::string x = test.input(counting({4}));
  test.add("Exp", {x});
  test.output(test.add("Neg", {x}));
  Program program = lower(test.graph, test.shapes()).program;
  const size_t before = program.primitives.size();
  remove_dead_code(program);
  EXPECT_EQ(program.primitives.size(), before - 1);
}

TEST(FoldConstants, LeavesOnlyWhatReadsAnInput) {
  TestGraph test;
  const std::string table = test.add(
      "Sqrt", {test.add("Concat", {test.constant(f32({2}, {1, 4})), test.constant(f32({1}, {9}))},
                        {{"axis", 0}})});
  test.output(test.add("Mul", {test.input(filled({3}, 2)), table}));
  Program program = lowered(test);
  fold_constants(program);
  EXPECT_EQ(program.primitives.size(), 2U);  // The product, and its copy to the output.
  EXPECT_TRUE(same(results_of(program, test)[0], f32({3}, {2, 4, 6})));
}

TEST(Lower, FoldsShapeArithmeticOnTheHost) {
  TestGraph test;
  const std::string x = test.input(counting({2, 3, 4}));
  const std::string batch = test.add("Gather", {test.add("Shape", {x}), test.constant(i64({0}))});
  test.output(test.add("Reshape",
                       {x, test.add("Concat", {batch, test.constant(i64({-1}))}, {{"axis", 0}})}));
  const Plan plan = planned(test);
  EXPECT_EQ(plan.program.primitives.size(), 1U);
  EXPECT_EQ(pin(plan.program.tensors[plan.program.outputs[0]].shape), (Shape{2, 12}));
}

TEST(InlineFreeMaps, MakesViewsOfReshapeSliceAndSplit) {
  TestGraph test;
  const std::string x =
      test.add("Reshape", {test.input(counting({24})), test.constant(i64({4, 6}))});
  const auto halves = test.add_many(2, "Split", {x}, {{"axis", 1}});
  test.output(test.add("Mul", {halves[0], test.add("Relu", {halves[1]})}));
  Program program = lowered(test);
  fold_constants(program);
  inline_free_maps(program);
  EXPECT_EQ(program.primitives.size(), 1U);
}

TEST(InlineCheapMaps, MakesOneKernelOfASoftmax) {
  const Plan plan = planned(single_node("Softmax", {random_tensor({64, 300}, 1)}));
  EXPECT_EQ(plan.program.primitives.size(), 1U);
  EXPECT_EQ(plan.pool.bytes(), 0);
}

TEST(InlineCheapMaps, DoesNotRecomputeWhatIsExpensive) {
  TestGraph test;
  const std::string expensive = test.add("Tanh", {test.input(random_tensor({1, 8, 64, 64}, 1))});
  test.output(test.add("MaxPool", {expensive}, {{"kernel_shape", Shape{3, 3}}}));
  EXPECT_EQ(planned(test).program.primitives.size(), 2U);
}

TEST(FuseIntoStores, PutsBiasResidualAndActivationInTheConvolution) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 5, 7, 9}, 1));
  const std::string sum = test.add("Relu", {test.add("Add", {convolve(test, x, 5, 5), x})});
  test.output(test.add("Flatten", {test.add("Transpose", {sum}, {{"perm", Shape{0, 2, 3, 1}}})}));
  EXPECT_EQ(planned(test).program.primitives.size(), 1U);
}

TEST(FuseIntoStores, KeepsNoFloatTensorInAQuantisedConcat) {
  TestGraph test;
  const auto part = [&](double scale) {
    return test.add("DequantizeLinear", {test.input(random_tensor({2, 300}, 1, DataType::U8)),
                                         test.constant(filled({}, scale))});
  };
  const std::string joined = test.add("Concat", {part(0.5), part(0.25)}, {{"axis", 1}});
  test.output(test.add("QuantizeLinear", {joined, test.constant(filled({}, 1))}));
  EXPECT_EQ(planned(test).pool.bytes(), 0);
}

TEST(FuseIntoStores, MakesOneKernelOfAQuantisedNormalise) {
  TestGraph test;
  const std::string scale = test.constant(filled({}, 0.5));
  const std::string x = test.add("DequantizeLinear",
                                 {test.input(random_tensor({1, 3, 4, 5}, 1, DataType::U8)), scale});
  const std::string y = test.add("NormalizePlanarYUV",
                                 {x, test.constant(counting({3})), test.constant(filled({3}, 2))});
  test.output(test.add("QuantizeLinear", {y, scale}));
  EXPECT_EQ(planned(test).program.primitives.size(), 1U);
}

TEST(FoldScalesIntoWeights, LeavesOnlyABiasOfBatchNorm) {
  TestGraph test;
  const auto parameter = [&](unsigned seed) { return test.constant(random_tensor({6}, seed)); };
  const std::string sums = convolve(test, test.input(random_tensor({1, 3, 5, 5}, 1)), 3, 6);
  test.output(test.add("BatchNormalization", {sums, parameter(2), parameter(3), parameter(4),
                                              test.add("Exp", {parameter(5)})}));
  const Expr store = planned(test).program.primitives.at(0).value;
  EXPECT_EQ(store->op, Op::Add);
  EXPECT_EQ(store.operand(0), accumulator());
  EXPECT_EQ(store.operand(1)->op, Op::Load);
}

TEST(OrderForMemory, FinishesOneBranchBeforeTheNext) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 1, 8, 8}, 1));
  const std::vector<std::string> wide = {convolve(test, x, 1, 16), convolve(test, x, 1, 16),
                                         convolve(test, x, 1, 16)};
  for (const std::string& branch : wide) test.output(convolve(test, branch, 16, 1));
  EXPECT_EQ(planned(test).peak_live_bytes, 16 * 8 * 8 * 4);
}

TEST(WriteInPlace, CopiesNothingInADenseBlock) {
  TestGraph test;
  std::string all = convolve(test, test.input(random_tensor({1, 2, 5, 5}, 1)), 2, 4);
  for (int64_t channels = 4; channels < 16; channels += 4) {
    all = test.add("Concat", {all, convolve(test, all, channels, 4)}, {{"axis", 1}});
  }
  test.output(convolve(test, all, 16, 2));
  const Plan plan = planned(test);
  EXPECT_EQ(plan.program.primitives.size(), 5U);
  EXPECT_EQ(plan.pool.bytes(), 16 * 5 * 5 * 4);
}

TEST(ChooseLayouts, PutsChannelsInnermostBetweenConvolutions) {
  TestGraph test;
  const std::string first = convolve(test, test.input(random_tensor({1, 3, 8, 10}, 1)), 3, 4);
  test.output(convolve(test, test.add("MaxPool", {first}, {{"kernel_shape", Shape{2, 2}}}), 4, 2));
  const Program program = planned(test).program;
  ASSERT_EQ(program.primitives.size(), 3U);
  EXPECT_EQ(program.tensors[program.primitives[0].output].strides[1], 1);
  EXPECT_EQ(program.tensors[program.primitives[1].output].strides[1], 1);
  EXPECT_EQ(program.tensors[program.outputs[0]].strides[3], 1);
}

TEST(MakePlan, KeepsTheResultsOfRandomGraphs) {
  for (unsigned seed = 0; seed < (is_full_run() ? 3000U : 400U); ++seed) {
    SCOPED_TRACE(seed);
    const Plan plan = planned(random_graph(seed, 14, 20));
    EXPECT_LE(static_cast<double>(plan.pool.bytes()),
              1.1 * static_cast<double>(plan.peak_live_bytes));
  }
}

TEST(MakePlan, CutsALongChainIntoKernels) {
  TestGraph test;
  std::string x = test.input(filled({3}, 0));
  const std::string one = test.constant(filled({3}, 1));
  for (int i = 0; i < 3000; ++i) x = test.add("Add", {x, one});
  const Program program = make_plan(lowered(test.output(x)), {}).program;
  EXPECT_GT(program.primitives.size(), 1U);
  EXPECT_LT(program.primitives.size(), 30U);
  EXPECT_TRUE(same(results_of(program, test)[0], filled({3}, 3000)));
}

}  // namespace
}  // namespace ocellus::testing
