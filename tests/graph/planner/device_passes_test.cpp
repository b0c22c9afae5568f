// The passes that a device's traits turn on.
#include "graph/interpreter/evaluate.h"
#include "graph/lower/lower.h"
#include "graph/planner/plan.h"
#include "tests/support/layers.h"
#include "tests/support/random_graph.h"

namespace ocellus::testing {
namespace {

constexpr DeviceTraits kGpu = {.launches_are_expensive = true, .stages_inputs = true};

/// After checking that it gives what the unfused program gives.
Plan planned_for(const TestGraph& test, const DeviceTraits& device, double tolerance = 1e-5) {
  Plan plan = make_plan(lower(test.graph, test.shapes()).program, device);
  EXPECT_LT(relative_error(evaluate(plan.program, {test.inputs.begin(), test.inputs.end()}),
                           test.run(on_reference())),
            tolerance);
  return plan;
}

int64_t count_halves(const Plan& plan) {
  return std::ranges::count(plan.program.tensors, DataType::F16, &TensorSlot::type);
}

TEST(FuseIntoInputs, TakesADepthwiseLayerAndAGate) {
  const TestGraph test = small_classifier(2, 12);
  EXPECT_EQ(planned_for(test, kGpu).program.primitives.size() + 2,
            planned_for(test, {}).program.primitives.size());
}

TEST(JoinSiblings, JoinsBranchesAndKeepsTheirTensorsApart) {
  TestGraph test;
  const std::string x = add_convolution(test, test.input(random_tensor({1, 4, 6, 6}, 1)), {4, 4});
  const auto branch = [&] {
    return add_convolution(test, add_convolution(test, x, {4, 4, 3}), {4, 4, 3});
  };
  const Plan plan = planned_for(test.output(branch()).output(branch()), kGpu);
  EXPECT_EQ(plan.launches, (std::vector<PlannedLaunch>{{0, 1}, {1, 3}, {3, 5}}));
  EXPECT_EQ(plan.pool.bytes(), 3 * 4 * 6 * 6 * 4);
}

TEST(CostModel, DecidesWhatIsWorthALaunchOfItsOwn) {
  const TestGraph test = small_classifier(2, 12);
  DeviceTraits quick = kGpu;
  quick.costs.launch_seconds = quick.costs.stage_seconds = 0;
  const Plan plan = planned_for(test, quick);
  EXPECT_EQ(plan.launches.size(), planned_for(test, {}).program.primitives.size());
  EXPECT_EQ(planned_for(test, kGpu).launches.size() + 3, plan.launches.size());
}

TEST(FuseAttention, LeavesNoScoresInMemory) {
  for (const bool spelled_out : {false, true}) {
    const Plan plan = planned_for(small_transformer(37, 8, spelled_out), {.fuses_attention = true});
    EXPECT_EQ(plan.program.primitives.size(), 5U) << spelled_out;
  }
}

TEST(FuseAttention, TakesScoresThatTheDeviceCouldNotStore) {
  const TestGraph test = small_transformer(37, 8, true);
  const auto count_attentions = [&](int64_t most_bytes) {
    return std::ranges::count_if(
        planned_for(test, {.max_buffer_bytes = most_bytes}).program.primitives,
        [](const Primitive& each) { return each.attention() != nullptr; });
  };
  // The scores take 2 * 3 * 37 * 37 * 4 = 32,856 bytes.
  EXPECT_EQ(count_attentions(32'000), 1);
  EXPECT_EQ(count_attentions(33'000), 0);
}

TEST(FuseAttention, TakesWeightsThatAreClearedOfNan) {
  // The second query sees no key, and the third and fourth have a NaN and an infinite score.
  constexpr int64_t kTokens = 20;
  Values mask(kTokens * kTokens, 0);
  std::fill_n(mask.begin() + kTokens, kTokens, -HUGE_VAL);
  mask[2 * kTokens + 5] = NAN;
  mask[3 * kTokens + 19] = HUGE_VAL;
  Values values(kTokens * 16, 3);
  TestGraph test;
  const std::string products = test.add("MatMul", {test.input(random_tensor({1, kTokens, 8}, 1)),
                                                   test.input(random_tensor({1, 8, kTokens}, 2))});
  const std::string weights =
      test.add("Softmax", {test.add("Add", {products, test.input(f32({kTokens, kTokens}, mask))})});
  const std::string cleared =
      test.add("Where", {test.add("IsNaN", {weights}), test.constant(f32({}, {0})), weights});
  test.output(test.add("MatMul", {cleared, test.input(f32({1, kTokens, 16}, values))}));
  EXPECT_TRUE(
      std::ranges::any_of(planned_for(test, {.fuses_attention = true}).program.primitives,
                          [](const Primitive& each) { return each.attention() != nullptr; }));

  values[7 * 16 + 2] = NAN;
  test.inputs.back() = f32({1, kTokens, 16}, values);
  Values expected(kTokens * 16, 3);
  std::fill_n(expected.begin() + 16, 3 * 16, 0);
  for (int64_t query = 0; query < kTokens; ++query) expected[query * 16 + 2] = NAN;
  for (const SessionOptions& options : {on_reference(), on_host(), on_opencl(Schedule::Cpu),
                                        on_opencl(Schedule::Gpu), on_opencl(Schedule::Mobile)})
    EXPECT_TRUE(near(test.run(options)[0], f32({1, kTokens, 16}, expected)));
}

TEST(FuseAttention, LeavesALargeGpuOneQueryWithManyKeys) {
  const auto count_kernels = [](int64_t queries, int64_t keys) {
    TestGraph test;
    const std::string scores = test.add("MatMul", {test.input(random_tensor({6, queries, 8}, 1)),
                                                   test.input(random_tensor({6, 8, keys}, 2))});
    test.output(test.add(
        "MatMul", {test.add("Softmax", {scores}), test.input(random_tensor({6, keys, 8}, 3))}));
    return planned_for(
               test,
               {.compute_units = 132, .launches_are_expensive = true, .fuses_attention = true})
        .program.primitives.size();
  };
  EXPECT_EQ(count_kernels(1, 1500), 3U);
  EXPECT_EQ(count_kernels(1, 100), 1U);
  EXPECT_EQ(count_kernels(100, 600), 1U);
}

TEST(FoldConstants, DropsAMaskThatHidesNothing) {
  const auto count_reads = [](const Values& mask) {
    TestGraph test;
    const std::string x = test.input(random_tensor({4}, 1));
    test.output(test.add(
        "Where", {test.constant(make_tensor(DataType::Bool, {4}, mask)), x, test.add("Neg", {x})}));
    return planned_for(test, {}).program.primitives.at(0).reads().size();
  };
  EXPECT_EQ(count_reads({1, 1, 1, 1}), 1U);
  EXPECT_EQ(count_reads({1, 1, 1, 0}), 2U);
}

TEST(FuseAttention, LeavesASoftmaxOfAnotherAxis) {
  TestGraph test;
  const std::string x = test.input(random_tensor({2, 9, 9}, 1));
  test.output(
      test.add("MatMul", {test.add("Softmax", {test.add("MatMul", {x, x})}, {{"axis", 1}}), x}));
  EXPECT_EQ(planned_for(test, {.fuses_attention = true}).program.primitives.size(), 3U);
}

TEST(FuseAttention, TakesScoresThatWouldNotStayCached) {
  DeviceTraits device;
  device.costs.cache_bytes = 32'000;
  EXPECT_EQ(planned_for(small_transformer(37, 8, true), device).program.primitives.size(), 5U);
}

TEST(JoinProjections, MakesOneLayerOfThreeThatAreLargerThanALaunch) {
  const auto count_kernels = [](bool spelled_out, double operations_per_second) {
    DeviceTraits device = kGpu;
    device.fuses_attention = true;
    device.costs.operations_per_second = operations_per_second;
    return planned_for(small_transformer(37, 8, spelled_out), device).program.primitives.size();
  };
  EXPECT_EQ(count_kernels(false, 1e6), 3U);
  EXPECT_EQ(count_kernels(true, 1e6), 3U);
  EXPECT_EQ(count_kernels(true, 1e12), 5U);
}

TEST(JoinProjections, KeepsEachLayersBiasAndWidthAndLeavesAnotherInput) {
  TestGraph test;
  const std::string x = test.input(random_tensor({2, 9, 12}, 1));
  const auto project = [&](const std::string& input, int64_t width) {
    return test.add("Add", {test.add("MatMul", {input, add_weights(test, {12, width}, 12)}),
                            add_weights(test, {width}, 1)});
  };
  const std::string query = project(test.input(random_tensor({2, 5, 12}, 2)), 16);
  const std::string key = test.add("Transpose", {project(x, 16)}, {{"perm", Shape{0, 2, 1}}});
  const std::string weights = test.add("Softmax", {test.add("MatMul", {query, key})});
  test.output(test.add("MatMul", {weights, test.add("Relu", {project(x, 24)})}));
  const DeviceTraits device = {.launches_are_expensive = true,
                               .fuses_attention = true,
                               .costs = {.operations_per_second = 1e6}};
  EXPECT_EQ(planned_for(test, device).program.primitives.size(), 3U);
}

TEST(JoinProjections, TakesValuesThatWeightsClearedOfNanAlsoRead) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 20, 12}, 1));
  const auto project = [&] { return test.add("MatMul", {x, add_weights(test, {12, 16}, 12)}); };
  const std::string key = test.add("Transpose", {project()}, {{"perm", Shape{0, 2, 1}}});
  const std::string weights = test.add("Softmax", {test.add("MatMul", {project(), key})});
  const std::string cleared =
      test.add("Where", {test.add("IsNaN", {weights}), test.constant(f32({}, {0})), weights});
  test.output(test.add("MatMul", {cleared, project()}));
  const DeviceTraits device = {.launches_are_expensive = true,
                               .fuses_attention = true,
                               .costs = {.operations_per_second = 1e6}};
  EXPECT_EQ(planned_for(test, device).program.primitives.size(), 3U);
}

TEST(JoinSummedLayers, TakesAShortcutOnlyIfNothingComesBetweenTheSums) {
  const auto count_layers = [](const std::string& after_branch, const std::string& after_shortcut) {
    TestGraph test;
    const std::string x =
        add_convolution(test, test.input(random_tensor({2, 8, 7, 6}, 1)), {8, 24});
    const std::string narrow = test.add("Relu", {add_convolution(test, x, {24, 16, 3, 2})});
    const std::string branch = test.add(after_branch, {add_convolution(test, narrow, {16, 40})});
    const std::string shortcut =
        test.add(after_shortcut, {add_convolution(test, x, {24, 40, 1, 2})});
    test.output(test.add("Relu", {test.add("Add", {branch, shortcut})}));
    return std::ranges::count_if(
        planned_for(test, {.stores_halves = true, .rounds_operands = true}, 2e-3)
            .program.primitives,
        [](const Primitive& each) { return each.contraction() != nullptr; });
  };
  EXPECT_EQ(count_layers("Identity", "Identity"), 3);
  EXPECT_EQ(count_layers("Relu", "Identity"), 4);
  EXPECT_EQ(count_layers("Identity", "Relu"), 4);
}

TEST(TrimWindows, DropsTheTapsThatNoPixelHasInsideThePicture) {
  for (const auto& [dilation, stride, taps] :
       {std::tuple(4, 1, 9), {5, 1, 3}, {9, 1, 1}, {7, 2, 3}}) {
    TestGraph test;
    test.output(add_convolution(test, test.input(random_tensor({1, 4, 5, 9}, 1)),
                                {4, 6, 3, stride, 1, dilation}));
    EXPECT_EQ(planned_for(test, kGpu).program.primitives.at(0).contraction()->taps(), taps);
  }
}

TEST(InlineCheapMaps, LeavesAGpuOneKernelForALayerNormOfFewRows) {
  TestGraph test;
  test.output(test.add("LayerNormalization",
                       {test.input(random_tensor({50, 768}, 1)), add_weights(test, {768}, 1)}));
  DeviceTraits device = kGpu;
  device.compute_units = 132;
  EXPECT_EQ(planned_for(test, device).program.primitives.size(), 1U);
}

TEST(JoinSlices, MakesOneMapOfARoll) {
  const auto count_maps = [](const std::vector<Shape>& ranges) {
    TestGraph test;
    const std::string x = test.input(random_tensor({3, 8}, 1));
    std::vector<std::string> parts;
    for (const Shape& range : ranges) {
      parts.push_back(test.add("Slice", {x, test.constant(i64({range[0]})),
                                         test.constant(i64({range[1]})), test.constant(i64({1}))}));
    }
    return planned_for(test.output(test.add("Concat", parts, {{"axis", 1}})), {})
        .program.primitives.size();
  };
  EXPECT_EQ(count_maps({{3, 8}, {0, 3}}), 1U);
  EXPECT_EQ(count_maps({{1, 2}, {2, 5}, {5, 7}}), 1U);
  EXPECT_EQ(count_maps({{3, 8}, {0, 3}, {3, 5}}), 2U);
  EXPECT_EQ(count_maps({{3, 8}, {1, 3}}), 2U);
}

TEST(JoinPhases, ComputesThePhasesOfOneMapInOneKernel) {
  const auto count_maps = [](const std::vector<Shape>& starts) {
    TestGraph test;
    const std::string x = test.add("Abs", {test.input(random_tensor({1, 3, 6, 8}, 1))});
    std::vector<std::string> parts;
    for (const Shape& start : starts) {
      parts.push_back(test.add("Slice", {x, test.constant(i64(start)), test.constant(i64({6, 8})),
                                         test.constant(i64({2, 3})), test.constant(i64({2, 2}))}));
    }
    return planned_for(test.output(test.add("Concat", parts, {{"axis", 1}})), {})
        .program.primitives.size();
  };
  EXPECT_EQ(count_maps({{0, 0}, {1, 0}, {0, 1}, {1, 1}}), 1U);
  EXPECT_EQ(count_maps({{1, 1}, {1, 0}, {0, 1}, {0, 0}}), 1U);
  EXPECT_EQ(count_maps({{0, 0}, {1, 1}, {0, 1}, {1, 0}}), 2U);
  EXPECT_EQ(count_maps({{0, 0}, {0, 1}, {1, 0}}), 2U);
}

TEST(PackPictures, GivesAFirstLayerWholeVectorsOfDepths) {
  for (const Convolution& layer :
       {Convolution{3, 8, 7, 2}, {3, 8, 3, 1}, {1, 4, 5, 4}, {3, 8, 9, 8}}) {
    TestGraph test;
    test.output(
        add_convolution(test, test.input(random_tensor({2, layer.depth, 13, 19}, 1)), layer));
    const Plan plan = planned_for(test, {.packs_pictures = true});
    ASSERT_EQ(plan.program.primitives.size(), 2U);
    EXPECT_EQ(plan.program.primitives[1].contraction()->depth.present() % 8, 0);
  }
}

TEST(SplitLongReductions, TakesAFewLongRowsInParts) {
  DeviceTraits device = kGpu;
  device.compute_units = 16;
  for (const char* op : {"ReduceMean", "ReduceMax"}) {
    // 4099 is a prime, so its last part is ragged.
    for (const auto& [length, kernels] : {std::pair(1000, 1U), {4096, 2U}, {4099, 2U}}) {
      TestGraph test;
      const std::string x =
          test.add("Sub", {test.input(random_tensor({3, length}, 1)), test.constant(f32({}, {2}))});
      test.output(test.add(op, {x, test.constant(i64({1}))}));
      EXPECT_EQ(planned_for(test, device).program.primitives.size(), kernels) << op << length;
    }
  }
}

TEST(StoreHalves, HalvesWhatLiesBetweenLayers) {
  const TestGraph test = small_classifier(1, 20);
  const Plan plan = planned_for(test, {.stores_halves = true}, 2e-3);
  // Every tensor between the layers, but for the one that is averaged.
  EXPECT_EQ(count_halves(plan), 9);
  EXPECT_EQ(count_halves(planned_for(test, {})), 0);
}

TEST(StoreHalves, KeepsSumsAndWeightsThatWouldOverflow) {
  TestGraph sum;
  const std::string total =
      sum.add("ReduceSum", {sum.input(filled({4, 12544}, 8)), sum.constant(i64({1}))});
  EXPECT_EQ(count_halves(
                planned_for(sum.output(sum.add("MatMul", {total, sum.constant(filled({1, 4}, 1))})),
                            {.stores_halves = true})),
            0);

  TestGraph large;
  const std::string scaled =
      large.add("MatMul", {large.input(filled({2, 4}, 1)), large.constant(filled({4, 4}, 1e5))});
  large.output(large.add("MatMul", {scaled, large.constant(filled({4, 4}, 1))}));
  EXPECT_EQ(count_halves(planned_for(large, {.stores_halves = true})), 0);
}

}  // namespace
}  // namespace ocellus::testing
