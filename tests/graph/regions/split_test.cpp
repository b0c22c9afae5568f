#include <algorithm>

#include "graph/regions/body.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// Each statement's operator, with a bar for each read back.
std::string outline(const TestGraph& test) {
  const SplitModel model = split_model(test.graph);
  std::string text;
  for (const Statement& statement : model.main.statements) {
    const Statement::Kind kind = statement.kind;
    text += kind == Statement::Kind::ReadBack ? "|"
            : kind == Statement::Kind::Count  ? "count"
                                              : statement.node->op;
    text += ' ';
  }
  return text;
}

TEST(Split, ShapeArithmeticIsNoStatementAndNoBreak) {
  TestGraph test;
  const std::string x = test.add("Relu", {test.input(counting({2, 3}))});
  test.output(test.add("Reshape", {x, test.add("Abs", {test.add("Shape", {x})})}));
  EXPECT_EQ(outline(test), "Relu Reshape ");
}

TEST(Split, IndependentCountsAreReadBackTogether) {
  TestGraph test;
  const std::string x = test.input(counting({5}));
  test.output(test.add("NonZero", {x}));
  test.output(test.add("NonZero", {test.add("Relu", {x})}));
  test.output(test.add("Exp", {x}));
  EXPECT_EQ(outline(test), "count Relu count Exp | NonZero NonZero ");
}

TEST(Split, AConstantMaskIsCountedOnTheHost) {
  TestGraph test;
  const std::string mask = test.constant(make_tensor(DataType::Bool, {3}, {1, 0, 1}));
  test.output(test.add("Compress", {test.input(counting({3})), mask}));
  EXPECT_EQ(outline(test), "Compress ");
}

TEST(Split, ARepeatedMaskIsCountedOnce) {
  TestGraph test;
  const std::string x = test.input(counting({5}));
  const auto above = [&](double limit) {
    return test.add("NonZero", {test.add("Greater", {x, test.constant(filled({}, limit))})});
  };
  test.output(above(1)).output(above(1)).output(above(2));
  EXPECT_EQ(outline(test), "Greater count Greater count | NonZero NonZero ");
}

TEST(Split, ARegionTakesOnlyTheShapeOfWhatItOnlyMeasures) {
  TestGraph test;
  const std::string x = test.input(counting({5}));
  test.output(test.add("NonZero", {x}));
  const SplitModel model = split_model(test.graph);
  const Region last = region_at(model, model.main, 2);
  ASSERT_EQ(last.inputs.size(), 3U);  // The input, the total, and the running count.
  EXPECT_TRUE(last.inputs[0].only_shape);
  EXPECT_EQ(std::ranges::count(last.inputs, true, &Read::only_shape), 1);
}

TEST(Regions, ShareOnePoolAndAllocateNothingInALaterRun) {
  TestGraph test;
  std::string x = test.input(filled({64, 64}, 1));
  for (int region = 0; region < 4; ++region) {
    // Each product's result lies in the pool, since the next one reads all of it.
    x = test.add("MatMul",
                 {test.add("MatMul", {x, x}), test.constant(filled({64, 64}, 1.0 / 4096))});
    x = test.add(
        "Compress",
        {x,
         test.add("Cast", {test.add("ReduceMax", {x, test.constant(i64({1}))}, {{"keepdims", 0}})},
                  {{"to", to_onnx_type(DataType::Bool)}})},
        {{"axis", 0}});
  }
  test.output(x);
  Session session(test.model(), on_opencl());
  EXPECT_TRUE(near(session.run(test.feed())[0], filled({64, 64}, 1)));
  const int64_t allocations = session.counters().device_allocations;
  session.run(test.feed());
  EXPECT_EQ(session.counters().device_allocations, allocations);
  const PlanInfo plan = session.plan(test.feed());
  EXPECT_GE(plan.pool_bytes, 64 * 64 * 4);
  EXPECT_LT(plan.pool_bytes, 4 * 64 * 64 * 4);
}

}  // namespace
}  // namespace ocellus::testing
