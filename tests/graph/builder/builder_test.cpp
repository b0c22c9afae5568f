// What is C++'s own in the builder. test_builder.py has the rest.
#include <ocellus/graph_builder.h>
#include <ocellus/import.h>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

Tensor result_for(const GraphBuilder& g, const GraphValue& y, const Tensor& x) {
  return Session(g.build({{"y", y}}), on_reference()).run({{"x", x}})[0];
}

TEST(GraphBuilder, SignsMeanWhatTheyDoInCpp) {
  GraphBuilder g;
  const GraphValue x = g.input("x", DataType::I64, {"n"});
  const Tensor given = i64({-7, 7});
  EXPECT_TRUE(same(result_for(g, x / 2, given), i64({-7 / 2, 7 / 2})));
  EXPECT_TRUE(same(result_for(g, x % 4, given), i64({-7 % 4, 7 % 4})));
  EXPECT_TRUE(same(result_for(g, 1 - -x * 2U + x, given), i64({-20, 22})));
  EXPECT_TRUE(same(result_for(g, (~x & 12) | (x ^ 1), given), i64({(~-7 & 12) | (-7 ^ 1), 14})));
  const GraphValue all = g.op("Concat", {x<7, x <= 7, 0> x, x >= 7, x == 7, 7 != x}, {{"axis", 0}});
  EXPECT_EQ(to_doubles(result_for(g, all, given)), (Values{1, 0, 1, 1, 1, 0, 0, 1, 0, 1, 1, 0}));
}

TEST(GraphBuilder, OperandsAndAttributesAreWrittenInBraces) {
  GraphBuilder g;
  const GraphValue x = g.input("x", DataType::U8, {1, "h", std::int64_t{2}, 1});
  const float box[] = {0, 0, 1, 1};
  const std::size_t width = 4;
  const GraphValue crop = g.op("CropResize", {x, TensorView(box, {1, 4})},
                               {{"size", {1, width}}, {"sampling", "acl"}, {"extrapolation", 0.0}});
  const std::vector<GraphValue> halves = g.op_many(2, "Split", {crop}, {{"axis", 2}});
  const GraphValue joined = g.op("Concat", halves, {{"axis", -1}});
  EXPECT_EQ(to_string(joined), "f32 [1, 1, 2, 2]");
  const GraphValue flat = g.op("Reshape", {g.op("Clip", {joined, {}, 17.5}), {-1}});
  const GraphValue y = g.op("Gather", {flat, std::vector<int>{0, 1, 2}}) + g.constant({0, 0.5, 0});
  EXPECT_TRUE(same(result_for(g, g.op("Cast", {y}, {{"to", DataType::I64}}),
                              make_tensor(DataType::U8, {1, 1, 2, 1}, {10, 20})),
                   i64({10, 18, 15})));
}

TEST(GraphBuilder, RefusesAnEmptyValueAndANumberThatDoesNotFit) {
  GraphBuilder g;
  const GraphValue x = g.input("x", DataType::I64, {});
  EXPECT_TRUE(fails_with([&] { GraphValue() + 1; }, {"empty"}));
  EXPECT_TRUE(fails_with([&] { g.build({{"y", GraphValue()}}); }, {"empty"}));
  EXPECT_TRUE(fails_with([&] { x + GraphValue(); }, {"Add(i64 [], nothing)"}));
  EXPECT_TRUE(fails_with([&] { x + UINT64_MAX; }, {"18446744073709551615 does not fit in i64"}));
  EXPECT_TRUE(fails_with([&] { g.constant(x); }, {"a tensor or of numbers"}));
}

TEST(GraphBuilder, ALoopCallsAModelThatWasGivenAsText) {
  const Model square = import_json(R"({"inputs": [{"name": "x", "type": "f32", "shape": [2]}],
      "nodes": [{"op": "Mul", "inputs": ["x", "x"], "outputs": ["y"]}], "outputs": ["y"]})");
  GraphBuilder g;
  const auto last =
      g.loop(3, {g.input("x", DataType::F32, {2})},
             [&](const GraphValue& iteration, const std::vector<GraphValue>& state) {
               return LoopStep{g.if_else(
                   iteration == 1, [&] { return state; }, [&] { return g.call(square, state); })};
             });
  EXPECT_TRUE(same(result_for(g, last[0], f32({2}, {2, 3})), f32({2}, {16, 81})));
}

}  // namespace
}  // namespace ocellus::testing
