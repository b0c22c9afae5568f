#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

::testing::AssertionResult refused(const TestGraph& test, const std::vector<std::string>& words) {
  return fails_with([&] { test.model(); }, words);
}

/// With run-time dimensions, so that only the checks that need no shapes can act.
TestGraph open_shapes(TestGraph test) {
  test.graph.inputs[0].shape = std::vector<Dimension>(4);
  return test;
}

TEST(Validate, RefusesBadAttributesByNodeWithoutShapes) {
  const Tensor image = filled({1, 1, 4, 4}, 1);
  EXPECT_TRUE(refused(open_shapes(single_node("Conv", {image, image}, {{"strides", Shape{0, 1}}})),
                      {"'Conv0'", "strides", "at least 1"}));
  EXPECT_TRUE(refused(
      open_shapes(single_node("CropResize", {image, filled({1, 4}, 0)}, {{"size", Shape{0, 4}}})),
      {"'CropResize0'", "size"}));
  EXPECT_TRUE(
      refused(single_node("Pad", {image}, {{"mode", "mirror"}}), {"'Pad0'", "mirror", "reflect"}));
  EXPECT_TRUE(
      refused(single_node("Relu", {image}, {{"alpha", 1.0F}}), {"unknown attribute 'alpha'"}));
  EXPECT_TRUE(refused(single_node("Add", {image}), {"'Add0'", "1 inputs", "takes 2"}));
}

TEST(Validate, RefusesShapesAndTypesThatDoNotFit) {
  EXPECT_TRUE(
      refused(single_node("Add", {filled({2}, 0), filled({3}, 0)}), {"'Add0'", "[2]", "[3]"}));
  EXPECT_TRUE(refused(single_node("Add", {filled({2}, 0), i64({1, 2})}), {"f32", "i64"}));
  EXPECT_TRUE(refused(single_node("Conv", {filled({1, 3, 4, 4}, 0), filled({2, 4, 1, 1}, 0)}),
                      {"'Conv0'", "[2, 4, 1, 1]"}));
  EXPECT_TRUE(refused(single_node("Sqrt", {i64({4})}), {"'Sqrt0'", "i64"}));
}

TEST(Validate, NamesANodeOnTheCycle) {
  TestGraph test;
  test.graph.nodes = {{"Relu", {"b"}, {"after"}}, {"Relu", {"b"}, {"b"}, {}, "loop"}};
  EXPECT_TRUE(refused(test.output("after"), {"'loop'", "cycle"}));
}

TEST(Validate, RefusesNamesThatAreMissingOrDefinedTwice) {
  TestGraph test = single_node("Relu", {filled({1}, 0)});
  EXPECT_TRUE(refused(TestGraph(test).output("nowhere"), {"'nowhere'"}));
  test.graph.nodes.push_back(test.graph.nodes[0]);
  EXPECT_TRUE(refused(test, {"defined twice"}));
  test.graph.nodes[1] = {"Relu", {"ghost"}, {"y"}};
  EXPECT_TRUE(refused(test, {"'ghost'", "not defined"}));
}

TEST(Validate, ListsEveryUnsupportedOperatorAtOnce) {
  TestGraph test;
  test.output(
      test.add("Frob", {test.add("Twiddle", {test.add("Frob", {test.input(filled({1}, 0))})})}));
  EXPECT_TRUE(refused(
      test, {"2 unsupported", "Frob: 2 nodes, such as 'Frob0'", "Twiddle: 1 node, 'Twiddle1'"}));
}

TEST(Validate, SortsNodesGivenInAnyOrder) {
  TestGraph test;
  test.output(test.add("Neg", {test.add("Relu", {test.input(f32({2}, {-1, 2}))})}));
  std::swap(test.graph.nodes[0], test.graph.nodes[1]);
  EXPECT_TRUE(same(test.run(on_reference())[0], f32({2}, {0, -2})));
}

TEST(InferOutputs, TellsFixedExtentsFromRunTimeOnes) {
  TestGraph test;
  const std::string x = test.input(filled({1, 3, 8, 8}, 0));
  test.graph.inputs[0].shape = {{{}, "n"}, {3}, {{}, "h"}, {8}};
  test.output(test.add("Conv", {x, test.constant(filled({5, 3, 3, 3}, 0))}));
  EXPECT_EQ(to_string(test.model().outputs()[0]), "f32 [?, 5, ?, 6]");
  EXPECT_EQ(to_string(test.model().with_shapes({{x, {2, 3, 4, 8}}}).outputs()[0]),
            "f32 [2, 5, 2, 6]");
}

}  // namespace
}  // namespace ocellus::testing
