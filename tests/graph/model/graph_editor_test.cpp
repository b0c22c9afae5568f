#include "graph/model/graph_editor.h"

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST(GraphEditor, MakesUpNoNameThatTheGraphHas) {
  // The first node that is added here would be numbered 1, and the first constant too.
  Graph start{.constants = {{"own/constant1", f32({}, {3})}},
              .nodes = {{"Neg", {"own/constant1"}, {"own/Add1"}}}};
  GraphEditor builder(std::move(start), "own/");
  builder.add_output(builder.add("Add", {"own/Add1", builder.scalar(10)}));
  TestGraph test;
  test.graph = builder.graph;
  EXPECT_TRUE(same(test.run(on_reference())[0], f32({}, {7})));
}

TEST(GraphEditor, ANestedGraphReadsTheNamesAroundItAndHidesNone) {
  TestGraph test;
  const std::string outer = test.add("Neg", {test.input(f32({}, {2}))});
  const auto branch = [&](double factor) {
    return test.nest(0, [&](const Names&) {
      const std::string inner = test.add("Neg", {test.scalar(factor)});
      return Names{test.add("Mul", {inner, outer})};
    });
  };
  const std::string condition = test.scalar(0, DataType::Bool);
  test.output(
      test.add("If", {condition}, {{"then_branch", branch(3)}, {"else_branch", branch(5)}}));
  EXPECT_EQ(test.graph.nodes.size(), 2U);
  EXPECT_TRUE(same(test.run(on_reference())[0], f32({}, {10})));
}

}  // namespace
}  // namespace ocellus::testing
