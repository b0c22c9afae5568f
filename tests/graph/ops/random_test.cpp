#include "graph/ops/tensor/random.h"

#include <ocellus/verify.h>
#include <cmath>

#include "graph/base/tensors.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

/// The answers are those that the generator's authors publish.
TEST(Threefry, GivesItsKnownAnswers) {
  const auto words = [](double a, double b) {
    return Words{number(DataType::U32, a), number(DataType::U32, b)};
  };
  EXPECT_EQ(threefry(words(0, 0), words(0, 0)), words(0x6b200159, 0x99ba4efe));
  EXPECT_EQ(threefry(words(0x13198a2e, 0x03707344), words(0x243f6a88, 0x85a308d3)),
            words(0xc4923a9c, 0x483df7a0));
}

constexpr int64_t kDraws = 40'000;

double mean_of_power(const Values& values, double centre, int power) {
  double sum = 0;
  for (const double x : values) sum += std::pow(x - centre, power);
  return sum / static_cast<double>(values.size());
}

SessionOptions seeded(SessionOptions options, std::uint64_t seed) {
  options.seed = seed;
  return options;
}

TEST_ON_EACH_BACKEND(RandomOperators);

// The bounds are about five standard errors.
TEST_P(RandomOperators, FollowTheirDistributions) {
  TestGraph test;
  const std::string chance = test.input(filled({kDraws}, 0.3));
  test.output(
      test.add("RandomUniform", {}, {{"shape", Shape{kDraws}}, {"low", -1.0F}, {"high", 3.0F}}));
  test.output(test.add("RandomNormalLike", {chance}, {{"mean", 2.0F}, {"scale", 0.5F}}));
  test.output(test.add("Bernoulli", {chance}, {{"dtype", to_onnx_type(DataType::I32)}}));
  const std::string logits = test.input(f32({1, 4}, {0, -INFINITY, std::log(3), -INFINITY}));
  test.output(test.add("Multinomial", {logits}, {{"sample_size", kDraws}}));
  const std::vector<Tensor> drawn = test.run(seeded(options(), 1));

  const Values uniform = to_doubles(drawn[0]);
  EXPECT_GE(std::ranges::min(uniform), -1);
  EXPECT_LT(std::ranges::max(uniform), 3);
  EXPECT_NEAR(mean_of_power(uniform, 1, 1), 0, 0.03);
  EXPECT_NEAR(mean_of_power(uniform, 1, 2), 4.0 / 3, 0.03);
  const Values normal = to_doubles(drawn[1]);
  EXPECT_NEAR(mean_of_power(normal, 2, 1), 0, 0.0125);
  EXPECT_NEAR(mean_of_power(normal, 2, 2), 0.25, 0.01);
  EXPECT_NEAR(mean_of_power(normal, 2, 4), 3 * 0.0625, 0.015);
  EXPECT_NEAR(mean_of_power(to_doubles(drawn[2]), 0, 1), 0.3, 0.012);
  const std::vector<int64_t> classes = to_integers(drawn[3]);
  EXPECT_NEAR(std::ranges::count(classes, 2), kDraws * 0.75, 450);
  EXPECT_EQ(std::ranges::count(classes, 0) + std::ranges::count(classes, 2), kDraws);

  EXPECT_TRUE(same(drawn[0], test.run(seeded(on_reference(), 1))[0]));
}

TEST(RandomSeeds, EachNodeAndRunDrawsAnewAndASeedRepeatsThem) {
  TestGraph test;
  const Attributes shape = {{"shape", Shape{8}}};
  test.output(test.add("RandomUniform", {}, shape)).output(test.add("RandomUniform", {}, shape));
  test.output(test.add("RandomUniform", {}, {{"shape", Shape{8}}, {"seed", 5.0F}}));
  Session session(test.model(), seeded(on_opencl(), 1));
  const Outputs first = session.run({});
  const Outputs second = session.run({});
  EXPECT_FALSE(same(first[0], first[1]));
  EXPECT_FALSE(same(first[0], second[0]));
  EXPECT_FALSE(same(first[2], second[2]));
  EXPECT_EQ(session.counters().programs_compiled, 1);

  EXPECT_TRUE(same(first[0], test.run(seeded(on_reference(), 1))[0]));
  const std::vector<Tensor> other = test.run(seeded(on_reference(), 2));
  EXPECT_FALSE(same(first[0], other[0]));
  EXPECT_TRUE(same(first[2], other[2]));
  EXPECT_FALSE(same(test.run(on_reference())[0], test.run(on_reference())[0]));
  EXPECT_FALSE(verify(test.model(), {}, on_opencl()));
}

TEST_P(RandomOperators, DropoutInTrainingModeDropsItsShareAndScalesTheRest) {
  TestGraph test;
  for (const std::string& name :
       test.add_many(2, "Dropout",
                     {test.input(filled({4000}, 3)), test.constant(f32({}, {0.75})),
                      test.constant(filled({}, 1, DataType::Bool))},
                     {{"seed", 5}}))
    test.output(name);
  const std::vector<Tensor> outputs = run(test);
  Values kept = to_doubles(outputs[1]);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(kept, 1)), 1000, 120);
  for (double& x : kept) x *= 12;
  EXPECT_TRUE(same(outputs[0], f32({4000}, kept)));
}

}  // namespace
}  // namespace ocellus::testing
