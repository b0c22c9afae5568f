// A user's operators through the C++ API. tests/runtime/bindings/ has their finer points.
#include <ocellus/graph_builder.h>

#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

TEST_ON_EACH_BACKEND(CustomOperators);

/// The example of docs/custom-operators.md.
CustomOperator custom_scale() {
  return {.name = "com.example.Scale",
          .attributes = {{"factor", 1.0F}},
          .kernel = "y[item] = x[item] * factor;",
          .function = [](const std::vector<Tensor>& inputs, const AttributeValues& attributes) {
            std::vector<float> y;
            for (const float x : inputs[0].values<float>())
              y.push_back(x * attributes.get<float>("factor"));
            return std::vector{Tensor(TensorView(y.data(), inputs[0].shape()))};
          }};
}

CustomOperator without_kernel(CustomOperator op) {
  op.kernel.clear();
  return op;
}

/// y = 3 * (x + 1) - 1, for rows of two.
Model around_scale(const CustomOperator& op, const InputExtent& rows = "n") {
  GraphBuilder g;
  g.define(op);
  const GraphValue x = g.input("x", DataType::F32, {rows, 2});
  return g.build({{"y", g.op(op.name, {x + 1}, {{"factor", 3}}, "scale") - 1}});
}

TEST_P(CustomOperators, ASavedModelRunsWithEachKindOfDefinitionAndIsRefusedWithNone) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "model.ocel";
  around_scale(custom_scale()).save(path);
  EXPECT_TRUE(fails_with([&] { Model::load(path); }, {"com.example.Scale: 1 node, 'scale'"}));

  const auto body = [](const AttributeValues& attributes) {
    GraphBuilder g;
    return g.build({{"y", g.input("x", DataType::F32) * attributes.get<float>("factor")}});
  };
  const CustomOperator composed{"com.example.Scale", {}, {}, {{"factor", 1.0F}}, {}, body};
  for (const CustomOperator& op : {composed, custom_scale(), without_kernel(custom_scale())}) {
    Session session(Model::load(path, {op}), options());
    EXPECT_TRUE(same(session.run({{"x", counting({2, 2})}})["y"], f32({2, 2}, {2, 5, 8, 11})));
  }
}

TEST_P(CustomOperators, WhateverAFunctionThrowsIsAnErrorAndTheSessionGoesOn) {
  int calls = 0;
  CustomOperator op = without_kernel(custom_scale());
  op.function = [&, scale = op.function](const auto& inputs, const auto& attributes) {
    if (++calls == 1) throw std::out_of_range("no such row");
    if (calls == 2) throw calls;
    if (calls == 3) attributes.template get<std::string>("factor");
    return scale(inputs, attributes);
  };
  Session session(around_scale(op), options());
  const auto run_once = [&] { return session.run({{"x", counting({1, 2})}})["y"]; };
  for (const char* cause : {"no such row", "no std::exception", "'factor' has another type"})
    EXPECT_TRUE(fails_with(run_once, {"node 'scale' (com.example.Scale)", cause}));
  EXPECT_TRUE(same(run_once(), f32({1, 2}, {2, 5})));
}

TEST_P(CustomOperators, OnlyTheLiveRowsOfAListReachTheUsersCode) {
  size_t elements = 0;
  CustomOperator counted = without_kernel(custom_scale());
  counted.function = [&, scale = counted.function](const auto& inputs, const auto& attributes) {
    elements += inputs[0].size();
    return scale(inputs, attributes);
  };
  const Tensor boxes = f32({3, 4}, {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5});
  // The operator gets the whole list, or as a part of a Model node one row at a time.
  for (const InputExtent& rows : {InputExtent("n"), InputExtent(1)}) {
    for (const CustomOperator& op : {counted, custom_scale()}) {
      GraphBuilder g;
      const GraphValue scores = g.input("scores", DataType::F32, {3});
      const GraphValue extras = g.op_many(3, "SelectBoxes", {boxes, scores, counting({3, 2})},
                                          {{"capacity", 3}, {"score_threshold", 0.5}})[2];
      Session session(g.build({{"y", g.call(around_scale(op, rows), {extras})[0]}}), options());
      elements = 0;
      EXPECT_TRUE(same(session.run({{"scores", f32({3}, {0.6, 0.1, 0.9})}})["y"],
                       f32({2, 2}, {14, 17, 2, 5})));
      EXPECT_EQ(session.run({{"scores", filled({3}, 0)}})["y"].shape(), (Shape{0, 2}));
      EXPECT_EQ(elements, op.kernel.empty() ? 4U : 0U);
    }
  }
}

}  // namespace
}  // namespace ocellus::testing
