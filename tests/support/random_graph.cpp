#include "tests/support/random_graph.h"

#include <algorithm>
#include <array>
#include <set>

namespace ocellus::testing {
namespace {

class Generator {
 public:
  Generator(unsigned seed, int64_t largest) : random_(seed), largest_(largest) {
    const Shape shape = {pick(1, 2), pick(1, largest / 2), pick(2, 4 + largest / 5),
                         pick(2, 4 + largest / 4)};
    values_.push_back({test_.input(noise(shape)), shape});
  }

  /// A step that does not suit its input is dropped.
  void try_step() {
    static constexpr std::array kSteps = {
        &Generator::convolve, &Generator::convolve, &Generator::depthwise, &Generator::activate,
        &Generator::combine,  &Generator::combine,  &Generator::normalise, &Generator::pool,
        &Generator::join,     &Generator::slice,    &Generator::transpose, &Generator::reshape,
        &Generator::reduce,   &Generator::multiply, &Generator::resample,  &Generator::enlarge};
    const TestGraph before = test_;
    const Value x = pick(0, 3) == 0 ? any() : values_.back();
    const std::string name = (this->*kSteps[pick(0, kSteps.size() - 1)])(x);
    try {
      const Shape shape =
          fixed_shape(TestGraph(test_).output(name).model().outputs()[0]).value_or(Shape{0});
      if (element_count(shape) > 0 && element_count(shape) <= 10 * largest_ * largest_) {
        values_.push_back({name, shape});
        return;
      }
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::InvalidModel) << error.what();
    }
    test_ = before;
  }

  TestGraph finish() {
    std::set<std::string> read;
    for (const Node& node : test_.graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
    for (const Value& value : values_) {
      if (!read.contains(value.name) || pick(0, 9) == 0) test_.output(value.name);
    }
    return test_;
  }

 private:
  struct Value {
    std::string name;
    Shape shape;
  };

  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  std::string pick(const std::vector<std::string>& choices) {
    return choices[pick(0, std::ssize(choices) - 1)];
  }
  Shape picks(size_t count, int64_t low, int64_t high) {
    Shape numbers(count);
    for (int64_t& number : numbers) number = pick(low, high);
    return numbers;
  }
  Value any() { return values_[pick(0, std::ssize(values_) - 1)]; }
  Tensor noise(const Shape& shape) { return random_tensor(shape, random_()); }
  std::string weights(const Shape& shape) {
    return pick(0, 5) == 0 ? test_.input(noise(shape)) : test_.constant(noise(shape));
  }

  /// Another value whose shape matches but for `free_axis`, or else `x` again.
  std::string partner(const Value& x, int64_t free_axis = -1) {
    for (Value other : values_) {
      if (free_axis >= 0) other.shape[free_axis] = x.shape[free_axis];
      if (other.shape == x.shape && other.name != x.name && pick(0, 2) > 0) return other.name;
    }
    return x.name;
  }

  std::string add_convolution(const Value& x, int64_t groups, int64_t channels) {
    const bool pointwise = groups == 1 && pick(0, 2) == 0;
    const Shape kernel = picks(2, 1, pointwise ? 1 : 4);
    std::vector<std::string> operands = {
        x.name, weights({groups * channels, x.shape[1] / groups, kernel[0], kernel[1]})};
    if (pick(0, 1) == 0) operands.push_back(weights({groups * channels}));
    const std::string sums = test_.add("Conv", operands,
                                       {{"group", groups},
                                        {"strides", picks(2, 1, pick(1, 3))},
                                        {"dilations", picks(2, 1, pick(1, 2))},
                                        {"pads", picks(4, 0, pointwise ? 0 : 2)}});
    return test_.add("Mul", {sums, test_.constant(filled({}, 0.3))});
  }

  std::string convolve(const Value& x) {
    int64_t groups = pick(0, 2) == 0 ? pick(1, x.shape[1]) : 1;
    while (x.shape[1] % groups != 0) --groups;
    return add_convolution(x, groups, pick(1, std::max<int64_t>(largest_ / groups, 2)));
  }

  std::string depthwise(const Value& x) { return add_convolution(x, x.shape[1], 1); }

  std::string activate(const Value& x) {
    return test_.add(pick({"Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Abs", "Gelu"}),
                     {x.name});
  }

  std::string combine(const Value& x) {
    Shape shape = x.shape;
    for (int64_t& extent : shape) extent = pick(0, 1) == 0 ? 1 : extent;
    std::vector<std::string> operands = {x.name, pick(0, 1) == 0 ? partner(x) : weights(shape)};
    if (pick(0, 1) == 0) std::swap(operands[0], operands[1]);
    return test_.add(pick({"Add", "Sub", "Mul", "Max", "Min"}), operands);
  }

  std::string normalise(const Value& x) {
    if (pick(0, 1) == 0)
      return test_.add(pick({"Softmax", "LogSoftmax"}), {x.name}, {{"axis", pick(0, 3)}});
    const Shape channels = {x.shape[1]};
    return test_.add("BatchNormalization",
                     {x.name, weights(channels), weights(channels), weights(channels),
                      test_.add("Exp", {weights(channels)})});
  }

  std::string pool(const Value& x) {
    if (pick(0, 4) == 0) return test_.add("GlobalAveragePool", {x.name});
    return test_.add(pick({"MaxPool", "AveragePool"}), {x.name},
                     {{"kernel_shape", picks(2, 2, 3)},
                      {"strides", picks(2, 1, 2)},
                      {"pads", picks(4, 0, 1)},
                      {"ceil_mode", pick(0, 1)}});
  }

  std::string join(const Value& x) {
    const int64_t axis = pick(0, 1) == 0 ? 1 : pick(0, 3);
    std::vector<std::string> parts = {partner(x, axis), x.name};
    if (pick(0, 1) == 0) parts.push_back(activate(x));
    return test_.add("Concat", parts, {{"axis", axis}});
  }

  std::string slice(const Value& x) {
    const int64_t axis = pick(0, 3);
    const int64_t step = pick(0, 3) == 0 ? -1 : pick(1, 2);
    const auto one = [&](int64_t value) { return test_.constant(i64({value})); };
    const int64_t start = pick(0, x.shape[axis] / 2);
    return test_.add("Slice", {x.name, one(step > 0 ? start : -1 - start), one(step * 1000),
                               one(axis), one(step)});
  }

  std::string transpose(const Value& x) {
    Shape order = {0, 1, 2, 3};
    for (int64_t i = 0; i < 3; ++i) std::swap(order[i], order[pick(i, 3)]);
    return test_.add("Transpose", {x.name}, {{"perm", order}});
  }

  std::string reshape(const Value& x) {
    Shape shape = x.shape;
    const int64_t from = pick(0, 3);
    int64_t factor = pick(1, shape[from]);
    while (shape[from] % factor != 0) ++factor;
    shape[from] /= factor;
    shape[pick(1, 3)] *= factor;
    return test_.add("Reshape", {x.name, test_.constant(i64(shape))});
  }

  std::string reduce(const Value& x) {
    const std::string reduced = test_.add(pick({"ReduceMean", "ReduceMax", "ReduceL2"}),
                                          {x.name, test_.constant(i64(picks(pick(1, 2), 0, 3)))});
    return pick(0, 2) == 0 ? reduced : test_.add("Sub", {x.name, reduced});
  }

  std::string multiply(const Value& x) {
    const int64_t form = pick(0, 2);
    if (form == 0) {
      return test_.add(
          "MatMul", {x.name, test_.add("Transpose", {partner(x)}, {{"perm", Shape{0, 1, 3, 2}}})});
    }
    return test_.add(
        "MatMul", {x.name, weights({form == 1 ? 1 : x.shape[1], x.shape[3], pick(1, largest_)})});
  }

  std::string resample(const Value& x) {
    if (pick(0, 1) == 0) {
      return test_.add("Pad", {x.name, test_.constant(i64(picks(8, 0, 1)))},
                       {{"mode", pick({"constant", "reflect", "edge"})}});
    }
    const Shape sizes = {x.shape[0], x.shape[1], pick(1, 2 * x.shape[2]), x.shape[3] * pick(1, 2)};
    return test_.add("Resize", {x.name, "", "", test_.constant(i64(sizes))},
                     {{"mode", pick({"nearest", "linear"})}});
  }

  std::string enlarge(const Value& x) {
    return test_.add("ConvTranspose",
                     {x.name, weights({x.shape[1], pick(1, largest_ / 3), pick(1, 4), pick(1, 4)})},
                     {{"strides", picks(2, 1, 2)}, {"pads", picks(4, 0, 1)}});
  }

  std::mt19937 random_;
  int64_t largest_;
  TestGraph test_;
  std::vector<Value> values_;
};

}  // namespace

TestGraph random_graph(unsigned seed, int steps, int64_t largest) {
  Generator generator(seed, largest);
  for (int step = 0; step < steps; ++step) generator.try_step();
  return generator.finish();
}

}  // namespace ocellus::testing
