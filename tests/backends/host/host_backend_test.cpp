// The host backend against the reference, with each instruction set that this processor has.
#include <cmath>

#include "backends/host/host_region.h"
#include "runtime/model_access.h"
#include "tests/support/layers.h"
#include "tests/support/open_graph.h"
#include "tests/support/quantised_graph.h"
#include "tests/support/random_graph.h"

namespace ocellus::testing {
namespace {

constexpr std::array kEveryInstructionSet = {Instructions::Best, Instructions::Avx2,
                                             Instructions::Portable};

/// Each takes its turn.
SessionOptions host_for_seed(unsigned seed) { return on_host(kEveryInstructionSet[seed % 3]); }
unsigned host_seeds(unsigned quick) { return is_full_run() ? 10 * quick : quick; }

TEST(Host, RandomGraphsAgreeWithTheReference) {
  for (unsigned seed = 0; seed < host_seeds(150); ++seed) {
    const TestGraph test = random_graph(seed);
    EXPECT_TRUE(all_agree(test.run(host_for_seed(seed)), test.run(on_reference()))) << seed;
  }
}

TEST(Host, RandomOpenGraphsAreRightAtEverySize) {
  for (unsigned seed = 0; seed < host_seeds(100); ++seed) {
    SCOPED_TRACE(seed);
    expect_right_at_every_size(random_open_graph(seed), host_for_seed(seed));
  }
}

TEST(Host, ATransposedConvolutionOfNoColumnsIsEmptyWithOpenAndWithFixedSizes) {
  expect_right_at_every_size(random_open_graph(512), on_host());
}

TEST(Host, RandomQuantisedGraphsGiveTheReferencesIntegers) {
  // Some later seeds draw a layer with no output, which no backend takes.
  for (unsigned seed = 0; seed < 150; ++seed) {
    QuantisedGraph graph(seed, 70, seed % 2 == 0 ? 1 : 16);
    for (int step = 0; step < 4; ++step) graph.add_any();
    const TestGraph test = graph.finish();
    EXPECT_TRUE(same(test.run(host_for_seed(seed))[0], test.run(on_reference())[0])) << seed;
  }
}

TEST(Host, ConvolutionsOfEveryFormAgreeWithTheReference) {
  for (unsigned seed = 0; seed < host_seeds(150); ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](std::initializer_list<int64_t> values) {
      return values.begin()[random() % values.size()];
    };
    const int64_t groups = pick({1, 1, 1, 2, 5, 16, 70});
    const int64_t depth = groups > 2 ? pick({1, 1, 4}) : pick({1, 3, 16, 37, 130});
    const int64_t channels = groups > 2 ? pick({1, 1, 3}) : pick({1, 8, 17, 48, 80, 140});
    const Shape taps = {pick({1, 2, 3}), pick({1, 3, 5})};
    const Shape dilations = {pick({1, 1, 2, 4}), pick({1, 1, 2, 9})};
    const Shape shape = {pick({1, 1, 3}), groups * depth,
                         (taps[0] - 1) * dilations[0] + pick({1, 6, 19}),
                         (taps[1] - 1) * dilations[1] + pick({1, 7, 45})};
    TestGraph test;
    std::string x = test.input(random_tensor(shape, seed));
    // A layer before it gives the input its channels innermost.
    if (seed % 2 == 0) x = add_convolution(test, x, {shape[1], shape[1], 1, 1, shape[1]});
    const std::string weights =
        add_weights(test, {groups * channels, depth, taps[0], taps[1]}, depth * taps[0] * taps[1]);
    test.output(
        test.add("Conv", {x, weights},
                 {{"group", groups},
                  {"dilations", dilations},
                  {"strides", Shape{pick({1, 1, 2, 3}), pick({1, 1, 2})}},
                  {"pads", Shape{pick({0, 1, 5}), pick({0, 1, 12}), pick({0, 1}), pick({0, 2})}}}));
    EXPECT_TRUE(all_agree(test.run(host_for_seed(seed)), test.run(on_reference()))) << seed;
  }
}

TEST(Host, NetworksLargeEnoughToShareAgreeWithTheReference) {
  for (const TestGraph& test : {small_classifier(3, 45), small_transformer(131, 48, false),
                                small_transformer(70, 96, true)}) {
    const std::vector<Tensor> expected = test.run(on_reference());
    for (const Instructions instructions : kEveryInstructionSet)
      EXPECT_LT(relative_error(test.run(on_host(instructions)), expected), 1e-5);
  }
}

TEST(Host, WindowsAgreeWithTheReferenceInBothLayouts) {
  // Rows longer than the picks that are shared, and channels that fill no whole vector.
  TestGraph test;
  const std::string planes = test.input(random_tensor({1, 2, 9, 700}, 1));
  const std::string pixels = test.add("Transpose", {test.input(random_tensor({1, 9, 11, 21}, 2))},
                                      {{"perm", Shape{0, 3, 1, 2}}});
  const auto add_windows = [&](const std::string& x, const Shape& layout) {
    const auto add = [&](const char* op, const std::vector<std::string>& inputs,
                         const Attributes& attributes) {
      test.output(test.add("Transpose", {test.add(op, inputs, attributes)}, {{"perm", layout}}));
    };
    add("MaxPool", {x}, {{"kernel_shape", Shape{7, 7}}, {"pads", Shape{3, 3, 3, 3}}});
    add("AveragePool", {x}, {{"kernel_shape", Shape{2, 3}}, {"strides", Shape{1, 2}}});
    for (const double scale : {2.0, 0.8, 0.37, 0.1}) {
      add("Resize", {x, "", test.constant(f32({4}, {1, 1, 1.5, scale}))}, {{"mode", "linear"}});
    }
  };
  add_windows(planes, {0, 1, 2, 3});
  add_windows(pixels, {0, 2, 3, 1});
  for (const Instructions instructions : kEveryInstructionSet)
    EXPECT_TRUE(all_agree(test.run(on_host(instructions)), test.run(on_reference())));
}

TEST(Host, ThreadsShareANormalisationWithItsChannelsInnermost) {
  for (const int64_t channels : {3, 40}) {
    const TestGraph test =
        single_node("Softmax", {random_tensor({20000, channels}, 1)}, {{"axis", 0}});
    Session session(test.model(), on_host());
    session.run(test.feed());  // It learns how many threads pay.
    const Outputs outputs = session.run(test.feed());
    EXPECT_TRUE(all_agree({outputs.begin(), outputs.end()}, test.run(on_reference())));
  }
}

TEST(Host, AttentionStoresNoScoresAtAnyLength) {
  TestGraph test;
  const std::string x = test.input(random_tensor({1, 3, 9, 24}, 1));
  (*test.graph.inputs.back().shape)[2] = {};
  test.output(test.add("Attention", {x, x, x}, {{"is_causal", 1}}));
  for (const Instructions instructions : kEveryInstructionSet) {
    Session session(test.model(), on_host(instructions));
    for (const int64_t tokens : {300, 1, 49, 17}) {
      test.inputs[0] = random_tensor({1, 3, tokens, 24}, 2);
      EXPECT_TRUE(near(session.run(test.feed())[0], test.run(on_reference())[0])) << tokens;
    }
    EXPECT_LT(session.prepare({{x, {1, 3, 4096, 24}}}).pool_bytes, 4096 * 4096);
  }
}

/// Every exponent with several fractions, and what lies at the ends.
Tensor awkward_floats() {
  Values values = {0, -0.0, HUGE_VAL, -HUGE_VAL, NAN, 0.5, 1.5, -2.5, 88.5, -103, 65504, 65520};
  for (int exponent = -149; exponent < 128; ++exponent) {
    for (const double fraction : {1.0, -1.0, 1.3, -1.57, 1.9999})
      values.push_back(std::ldexp(fraction, exponent));
  }
  return f32({std::ssize(values)}, values);
}

TEST(Host, FunctionsOfFloatsAreRightToTheLastPlaces) {
  for (const Instructions instructions : kEveryInstructionSet) {
    for (const char* name : {"Exp", "Log", "Erf", "Tanh", "Sin", "Cos", "Expm1", "Log1p"}) {
      const TestGraph test = single_node(name, {awkward_floats()});
      EXPECT_TRUE(
          near(test.run(on_host(instructions))[0], test.run(on_reference())[0], 3e-45, 5e-7))
          << name;
    }
    for (const char* name : {"Sqrt", "Round", "Floor", "Ceil", "Sign", "Reciprocal", "Relu"}) {
      const TestGraph test = single_node(name, {awkward_floats()});
      EXPECT_TRUE(same(test.run(on_host(instructions))[0], test.run(on_reference())[0])) << name;
    }
  }
}

TEST(Host, CastsBetweenAllTypesAreThoseOfTheReference) {
  constexpr std::array<int64_t, 12> kOnnxTypes = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13};
  for (const int64_t first : kOnnxTypes) {
    TestGraph from_floats = single_node("Cast", {awkward_floats()}, {{"to", first}});
    TestGraph test;
    const std::string x = test.input(from_floats.run(on_reference())[0]);
    for (const int64_t second : kOnnxTypes) test.output(test.add("Cast", {x}, {{"to", second}}));
    const std::vector<Tensor> expected = test.run(on_reference());
    for (const Instructions instructions : kEveryInstructionSet) {
      const std::vector<Tensor> actual = test.run(on_host(instructions));
      for (size_t i = 0; i < actual.size(); ++i)
        EXPECT_TRUE(same(actual[i], expected[i])) << first << " to " << kOnnxTypes[i];
    }
  }
}

TEST(Host, ALongSumKeepsItsPrecisionAlongEitherAxis) {
  constexpr int64_t kTerms = 1 << 20;
  for (const int64_t axis : {0, 1}) {
    const Shape shape = axis == 0 ? Shape{kTerms, 16} : Shape{2, kTerms};
    const Tensor sums =
        single_node("ReduceSum", {filled(shape, 0.1)}, {{"axes", Shape{axis}}}).run(on_host())[0];
    EXPECT_TRUE(near(sums, filled(sums.shape(), 0.1 * kTerms), 0, 1e-5)) << axis;
  }
}

TEST(Host, AnOutputMayBeWrittenOverItsInput) {
  const TestGraph test = single_node("Transpose", {counting({50, 50})});
  std::vector<float> memory(test.inputs[0].values<float>().begin(),
                            test.inputs[0].values<float>().end());
  const Model model = test.model();
  const Outputs outputs =
      Session(model, on_host())
          .run({{model.inputs()[0].name, TensorView(memory.data(), {50, 50})}},
               {{model.outputs()[0].name, std::as_writable_bytes(std::span(memory))}});
  EXPECT_TRUE(same(outputs[0], test.run(on_reference())[0]));
}

TEST(Host, WeightsThatDoNotFitArePackedAtEachRun) {
  const TestGraph test = small_classifier(1, 9);
  const Model model = test.model();
  const Graph& graph = ModelAccess::graph(model);
  const std::vector<Tensor> expected = test.run(on_reference());
  for (const int64_t room : {0, 4000, 1 << 30}) {
    const auto resources = std::make_shared<HostResources>(find_simd(), 2);
    int64_t& spare = resources->processor.spare_weight_bytes = room;
    {
      auto [program, interface] = lower(graph, test.shapes());
      const auto region = prepare_on_host(
          resources, graph, make_host_backend(graph)->plan(std::move(program)), interface);
      const auto executable = region->bind(std::make_shared<const Layout>(
          std::get<Layout>(lay_out(region->memory(), {}, INT64_MAX))));
      for (int run = 0; run < 2; ++run) {
        const Results results =
            executable->start({test.inputs[0]}, std::vector<Sink>(expected.size()), false)->wait();
        EXPECT_TRUE(near(results[0].value(), expected[0])) << room;
      }
      EXPECT_GE(spare, 0);
      EXPECT_EQ(spare < room, room > 0);
    }
    EXPECT_EQ(spare, room);
  }
}

TEST(Host, IsTimedAndProfiledButNotTuned) {
  const TestGraph test = small_classifier(1, 9);
  Session session(test.model(), on_host());
  EXPECT_EQ(session.benchmark(test.feed(), 3).device_latency_ms.size(), 3U);
  const Profile profile = session.profile(test.feed(), 3);
  EXPECT_EQ(profile.kernel_ms.size(), session.plan(test.feed()).kernels.size());
  EXPECT_GT(profile.ceilings.gflops, 0);
  EXPECT_TRUE(fails_with([&] { session.tune(test.feed()); }, {"host", "no kernels to tune"}));
}

}  // namespace
}  // namespace ocellus::testing
