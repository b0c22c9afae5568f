// No size is a multiple of a tile or a vector, so that each kernel's edges run too.
#include "backends/opencl/check/cases.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace ocellus::opencl {
namespace {

/// Each family has its own seed. A kernel that writes nothing would otherwise pass by what another
/// has left in the same memory.
struct SeededSample {
  SampleGraph& sample;
  unsigned seed;

  std::string input(const Shape& shape, DataType type = DataType::F32) const {
    return sample.input(random_tensor(shape, seed + sample.inputs.size(), type));
  }
};

void add_outputs(SampleGraph& sample, const std::vector<std::string>& names) {
  for (const std::string& name : names) sample.add_output(name);
}

void add_maps(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  const std::string x = seeded.input({37, 260});
  sample.add_output(sample.add("Softmax", {sample.add("Tanh", {x})}));
}

void add_dense(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  const std::string x = seeded.input({1, 20, 13, 22});
  sample.add_output(sample.add("Relu", {add_convolution(sample, x, {20, 42, 3})}));
}

void add_integer_layer(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  const auto scalar = [&](DataType type, double value) {
    return sample.constant(make_tensor(type, {}, {value}));
  };
  const auto restore = [&](const std::string& quantised, DataType type, double scale, double zero) {
    return sample.add("DequantizeLinear",
                      {quantised, scalar(DataType::F32, scale), scalar(type, zero)});
  };
  // Both operands have values on each side of their types' middles.
  const auto spread = [&](const Shape& shape, DataType type, double low) {
    std::vector<double> values = to_doubles(random_tensor(shape, seeded.seed, DataType::U8));
    for (double& x : values) x = low + std::floor(x * 2.5);
    return make_tensor(type, shape, values);
  };
  const std::string x = sample.input(spread({1, 20, 7, 11}, DataType::U8, 0));
  const std::string weights = sample.constant(spread({22, 20, 3, 3}, DataType::I8, -124));
  const std::string sums = sample.add(
      "Conv", {restore(x, DataType::U8, 0.01, 120), restore(weights, DataType::I8, 0.001, 0)},
      {{"pads", Shape(4, 1)}});
  sample.add_output(
      sample.add("QuantizeLinear", {sums, scalar(DataType::F32, 0.02), scalar(DataType::U8, 128)}));
}

void add_depthwise(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  const std::string x = seeded.input({1, 21, 19, 27});
  sample.add_output(add_convolution(sample, x, {21, 21, 3, 1, 21}));
}

void add_attention_case(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  const Shape shape = {1, 2, 75, 12};
  sample.add_output(sample.add("Attention",
                               {seeded.input(shape), seeded.input(shape), seeded.input(shape)},
                               {{"is_causal", 1}}));
}

void add_pyramid_case(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  const std::string picture = seeded.input({1, 45, 300, 1}, DataType::U8);
  add_outputs(sample, sample.add_many(2, "GaussianPyramid", {picture}));
}

void add_recurrence(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  sample.add_output(sample.add("GRU",
                               {seeded.input({5, 2, 7}), add_weights(sample, {1, 120, 7}, 7),
                                add_weights(sample, {1, 120, 40}, 40)},
                               {{"hidden_size", 40}}));
}

void add_selection(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  add_outputs(sample,
              sample.add_many(2, "SelectBoxes", {seeded.input({300, 4}), seeded.input({300})},
                              {{"capacity", 5}}));
}

void add_sort(const SeededSample& seeded) {
  SampleGraph& sample = seeded.sample;
  add_outputs(sample,
              sample.add_many(2, "TopK", {seeded.input({37, 90}, DataType::I32)}, {{"k", 7}}));
}

struct Case {
  std::string_view family;
  void (*add)(const SeededSample&);
  bool multiplies_integers = false;
};

constexpr Case kCases[] = {{"map", add_maps},
                           {"staged", add_dense, true},
                           {"winograd", add_dense, true},
                           {"tensor_cores", add_dense, true},
                           {"pipelined", add_dense, true},
                           {"warpgroups", add_dense, true},
                           {"patches", add_dense},
                           {"tiled", add_dense, true},
                           {"blocked", add_dense, true},
                           {"direct", add_dense, true},
                           {"images", add_dense},
                           {"broadcast", add_dense, true},
                           {"depthwise", add_depthwise},
                           {"warp_attention", add_attention_case},
                           {"warpgroup_attention", add_attention_case},
                           {"group_attention", add_attention_case},
                           {"staged_attention", add_attention_case},
                           {"attention", add_attention_case},
                           {"pyramid_halving", add_pyramid_case},
                           {"pyramid", add_pyramid_case},
                           {"recurrence", add_recurrence},
                           {"selection", add_selection},
                           {"sort", add_sort}};

}  // namespace

void add_case(SampleGraph& sample, std::string_view family, const Target& target, unsigned copy) {
  const auto* found = std::ranges::find(kCases, family, &Case::family);
  if (found == std::end(kCases))
    throw std::logic_error("the self-check has no case for " + std::string(family));
  const SeededSample seeded{sample, static_cast<unsigned>(100 * (found - kCases)) + 50 * copy};
  found->add(seeded);
  if (found->multiplies_integers && target.device.dots.terms > 1) add_integer_layer(seeded);
}

}  // namespace ocellus::opencl
