#include "tests/support/rounding_noise.h"

#include <cmath>
#include <set>
#include <utility>

#include "backends/difference.h"

namespace ocellus::testing {
namespace {

/// Multiplies each layer's operands, which are what fp16 rounds, by 1 plus noise.
TestGraph with_rounding_noise(TestGraph test) {
  constexpr float kHalfRounding = 0x1p-11F;
  const std::set<std::string> layers = {"Conv", "ConvTranspose", "MatMul"};
  for (Node node : std::exchange(test.graph.nodes, {})) {
    for (size_t i = 0; i < (layers.contains(node.op) ? 2 : 0); ++i) {
      const std::string factors =
          test.add("RandomUniformLike", {node.inputs[i]},
                   {{"low", 1 - kHalfRounding}, {"high", 1 + kHalfRounding}});
      node.inputs[i] = test.add("Mul", {node.inputs[i], factors});
    }
    test.add_node(std::move(node));
  }
  return test;
}

}  // namespace

::testing::AssertionResult agrees_with_reference(const TestGraph& test,
                                                 const SessionOptions& options) {
  constexpr unsigned kDraws = 8;
  const std::vector<Tensor> actual = test.run(options);
  const std::vector<Tensor> expected = test.run(on_reference());
  ::testing::AssertionResult plain = all_agree(actual, expected, options.precision);
  if (plain || options.precision == Precision::Fp32) return plain;

  std::vector<std::vector<Tensor>> draws;
  for (unsigned seed = 0; seed < kDraws; ++seed)
    draws.push_back(with_rounding_noise(test).run({.device = "reference", .seed = seed}));
  for (size_t i = 0; i < expected.size(); ++i) {
    const Values exact = to_doubles(expected[i]);
    Values noise(exact.size());
    double largest = 0;
    for (const std::vector<Tensor>& draw : draws) {
      const Values noisy = to_doubles(draw[i]);
      for (size_t at = 0; at < exact.size(); ++at) {
        noise[at] = std::max(noise[at], std::fabs(noisy[at] - exact[at]));
        largest = std::max(largest, std::isfinite(exact[at]) ? std::fabs(exact[at]) : 0);
      }
    }
    const Values scales = error_scales(expected[i]);
    ::testing::AssertionResult result = each_within(actual[i], expected[i], [&](size_t at, double) {
      return std::min(1e-2 * scales[at] + 2 * noise[at], 1e-2 * largest) + 1e-6;
    });
    if (!result) return result << " in output " << i;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace ocellus::testing
