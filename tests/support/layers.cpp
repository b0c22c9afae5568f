#include "tests/support/layers.h"

#include <cmath>

namespace ocellus::testing {

TestGraph small_classifier(int64_t batch, int64_t side) {
  TestGraph test;
  const auto layer = [&](const std::string& x, const Convolution& how) {
    return test.add("Relu", {add_convolution(test, x, how)});
  };
  std::string x = layer(test.input(random_tensor({batch, 3, side, side + 2}, 1)), {3, 24, 3, 2});
  x = layer(layer(x, {24, 24, 3, 1, 24}), {24, 40});
  const std::string gate =
      test.add("Sigmoid", {add_convolution(test, test.add("GlobalAveragePool", {x}), {40, 40})});
  x = layer(test.add("Mul", {x, gate}), {40, 32});
  const std::string wide = add_convolution(test, layer(x, {32, 18, 3}), {18, 70, 3, 2});
  x = test.add("Add", {wide, add_convolution(test, x, {32, 70, 1, 2})});
  test.output(layer(x, {70, 10, 3, 1, 2, 2}));
  return test;
}

TestGraph small_transformer(int64_t tokens, int64_t features, bool spelled_out) {
  TestGraph test;
  const int64_t width = 3 * features;
  const auto project = [&](const std::string& x) {
    return test.add("MatMul", {x, add_weights(test, {width, width}, width / 4)});
  };
  const std::string x = test.input(random_tensor({2, tokens, width}, 1));
  const auto heads = [&](const Shape& order) {
    return test.add(
        "Transpose",
        {test.add("Reshape", {project(x), test.constant(i64({2, tokens, 3, features}))})},
        {{"perm", order}});
  };
  const std::string query = heads({0, 2, 1, 3});
  const std::string value = heads({0, 2, 1, 3});
  std::string mixed;
  if (spelled_out) {
    const std::string scaled = test.add("Mul", {query, test.constant(f32({}, {0.2}))});
    const std::string scores = test.add("Add", {test.add("MatMul", {scaled, heads({0, 2, 3, 1})}),
                                                add_weights(test, {3, tokens, tokens}, 3)});
    mixed = test.add("MatMul", {test.add("Softmax", {scores}), value});
  } else {
    mixed = test.add("Attention", {query, heads({0, 2, 1, 3}), value}, {{"is_causal", 1}});
  }
  const std::string joined = test.add("Transpose", {mixed}, {{"perm", Shape{0, 2, 1, 3}}});
  test.output(project(test.add("Reshape", {joined, test.constant(i64({2, tokens, width}))})));
  return test;
}

double relative_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual.at(i).shape() != expected[i].shape()) return HUGE_VAL;
    const Values ours = to_doubles(actual[i]);
    const Values theirs = to_doubles(expected[i]);
    double error = 0;
    double size = 0;
    for (size_t at = 0; at < ours.size(); ++at) {
      error += std::pow(ours[at] - theirs[at], 2);
      size += std::pow(theirs[at], 2);
    }
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, std::sqrt(error / size));
  }
  return worst;
}

}  // namespace ocellus::testing
