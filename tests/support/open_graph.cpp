#include "tests/support/open_graph.h"

#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <numeric>
#include <set>

namespace ocellus::testing {
namespace {

class OpenGenerator {
 public:
  OpenGenerator(unsigned seed, int64_t largest) : random_(seed), largest_(largest) {
    const int64_t rank = std::array{4, 3, 4, 2, 4, 5, 3, 1, 4, 6}[seed % 10];
    const int64_t most = rank <= 3   ? largest
                         : rank == 4 ? largest * 2 / 3
                                     : std::min<int64_t>(5, largest / 3);
    const int64_t surely_open = rank - 1;
    std::vector<bool> is_open;
    Shape first;
    for (int64_t axis = 0; axis < rank; ++axis) {
      is_open.push_back(axis == surely_open || (!(axis == 1 && rank > 2) && pick(0, 3) > 0));
      first.push_back(axis == 0 && rank > 2 ? pick(1, 3) : pick(3, most));
    }
    for (int64_t run = 0; run < 6; ++run) {
      Shape shape = first;
      for (int64_t axis = 0; run > 0 && axis < rank; ++axis) {
        if (is_open[axis]) shape[axis] = axis == 0 && rank > 2 ? pick(2, 3) : pick(3, most);
      }
      const int64_t axis = pick(0, rank - 1);
      if (run >= 3) shape[is_open[axis] ? axis : surely_open] = 5 - run;
      open_.shapes.push_back(shape);
    }
    const std::string input = test().input(noise(first));
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (is_open[axis]) (*test().graph.inputs[0].shape)[axis] = {};
    }
    values_.push_back(measure(input).value());
  }

  /// A step that does not suit its input is dropped.
  void try_step() {
    static constexpr std::array kSteps = {
        &OpenGenerator::convolve, &OpenGenerator::convolve, &OpenGenerator::pool,
        &OpenGenerator::enlarge,  &OpenGenerator::combine,  &OpenGenerator::normalise,
        &OpenGenerator::join,     &OpenGenerator::slice,    &OpenGenerator::transpose,
        &OpenGenerator::reshape,  &OpenGenerator::reduce,   &OpenGenerator::multiply,
        &OpenGenerator::pad,      &OpenGenerator::resize,   &OpenGenerator::use_size,
        &OpenGenerator::scan};
    const TestGraph before = test();
    const Value x = pick(0, 3) == 0 ? any() : values_.back();
    if (const auto value = measure((this->*kSteps[pick(0, kSteps.size() - 1)])(x))) {
      values_.push_back(*value);
    } else {
      test() = before;
    }
  }

  OpenGraph finish() {
    std::set<std::string> read;
    for (const Node& node : test().graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
    for (const Value& value : values_) {
      if (!read.contains(value.name) || pick(0, 9) == 0) test().output(value.name);
    }
    return open_;
  }

 private:
  struct Value {
    std::string name;
    Shape shape;  ///< In the first run.

    int64_t rank() const { return std::ssize(shape); }
  };

  /// Empty unless it has a fair size in each of the first three runs.
  std::optional<Value> measure(const std::string& name) {
    Value value{name};
    for (const size_t run : {2, 1, 0}) {
      TestGraph exact = test();
      exact.graph.inputs[0].shape = to_dimensions(open_.shapes[run]);
      try {
        value.shape = fixed_shape(exact.output(name).model().outputs()[0]).value_or(Shape{0});
      } catch (const Error&) {
        return std::nullopt;
      }
      const int64_t count = element_count(value.shape);
      if (value.shape.empty() || count == 0 || count > largest_ * largest_ * largest_ * 2)
        return std::nullopt;
    }
    return value;
  }

  TestGraph& test() { return open_.test; }
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  std::string pick(const std::vector<std::string>& choices) {
    return choices[pick(0, std::ssize(choices) - 1)];
  }
  Shape picks(int64_t count, int64_t low, int64_t high) {
    Shape numbers(std::max<int64_t>(count, 0));
    for (int64_t& number : numbers) number = pick(low, high);
    return numbers;
  }
  int64_t any_axis(const Value& x) { return pick(0, x.rank() - 1); }
  Value any() { return values_[pick(0, std::ssize(values_) - 1)]; }
  Tensor noise(const Shape& shape) { return random_tensor(shape, random_()); }
  std::string weights(const Shape& shape) { return test().constant(noise(shape)); }
  std::string integers(const Shape& values) { return test().constant(i64(values)); }
  std::string activate(const Value& x) {
    return test().add(pick({"Relu", "Sigmoid", "Tanh", "Abs"}), {x.name});
  }
  /// A scalar.
  std::string extent(const Value& x, int64_t axis) {
    return test().add("Gather",
                      {test().add("Shape", {x.name}),
                       test().constant(filled({}, static_cast<double>(axis), DataType::I64))});
  }

  std::string convolve(const Value& x) {
    if (x.rank() < 3) return multiply(x);
    const int64_t axes = x.rank() - 2;
    const int64_t form = pick(0, 3);  // Depthwise, pointwise, 3 x 3, or any.
    const int64_t groups = form == 0 ? x.shape[1] : 1;
    Shape kernel = form == 2 ? Shape(axes, 3) : picks(axes, 1, form == 1 ? 1 : 4);
    kernel.insert(kernel.begin(), {form == 0 ? groups : pick(1, largest_), x.shape[1] / groups});
    Attributes attributes = {{"group", groups}, {"strides", picks(axes, 1, form == 2 ? 1 : 3)}};
    if (pick(0, 3) == 0) {
      attributes["auto_pad"] = pick({"SAME_UPPER", "SAME_LOWER"});
    } else {
      attributes["pads"] = picks(2 * axes, 0, form == 1 ? 0 : 2);
    }
    const std::string sums =
        test().add("Conv", {x.name, weights(kernel), weights({kernel[0]})}, attributes);
    return test().add("Mul", {sums, test().constant(filled({}, 0.3))});
  }

  std::string pool(const Value& x) {
    const int64_t axes = x.rank() - 2;
    if (pick(0, 4) == 0) return test().add("GlobalAveragePool", {x.name});
    return test().add(pick({"MaxPool", "AveragePool"}), {x.name},
                      {{"kernel_shape", picks(axes, 2, 3)},
                       {"strides", picks(axes, 1, 2)},
                       {"pads", picks(2 * axes, 0, 1)},
                       {"ceil_mode", pick(0, 1)}});
  }

  std::string enlarge(const Value& x) {
    if (x.rank() != 4) return resize(x);
    return test().add("ConvTranspose",
                      {x.name, weights({x.shape[1], pick(1, 6), pick(1, 4), pick(1, 4)})},
                      {{"strides", picks(2, 1, 2)}, {"pads", picks(4, 0, 1)}});
  }

  std::string combine(const Value& x) {
    Shape shape(x.rank(), 1);
    const int64_t axis = any_axis(x);
    shape[axis] = x.shape[axis];
    return test().add(pick({"Add", "Sub", "Mul", "Max"}),
                      {x.name, pick(0, 1) == 0 ? any().name : weights(shape)});
  }

  std::string normalise(const Value& x) {
    return test().add(pick({"Softmax", "LogSoftmax"}), {x.name}, {{"axis", any_axis(x)}});
  }

  std::string join(const Value& x) {
    return test().add("Concat", {pick(0, 1) == 0 ? any().name : activate(x), x.name},
                      {{"axis", any_axis(x)}});
  }

  std::string slice(const Value& x) {
    const int64_t step = pick(0, 3) == 0 ? -1 : pick(1, 2);
    const int64_t end = pick(0, 1) == 0 ? step * 1000 : pick(-3, 9);
    return test().add("Slice", {x.name, integers({pick(-4, 2)}), integers({end}),
                                integers({any_axis(x)}), integers({step})});
  }

  std::string transpose(const Value& x) {
    Shape order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = 0; i + 1 < x.rank(); ++i) std::swap(order[i], order[pick(i, x.rank() - 1)]);
    return test().add("Transpose", {x.name}, {{"perm", order}});
  }

  /// Merges the last axes, and may part them again as they were, or reversed.
  std::string reshape(const Value& x) {
    Shape merged(any_axis(x), 0);
    merged.push_back(-1);
    const std::string flat = test().add("Reshape", {x.name, integers(merged)});
    if (pick(0, 1) == 0) return flat;
    const std::string like = pick(0, 1) == 0 ? x.name : test().add("Transpose", {x.name});
    return test().add("Reshape", {test().add("Tanh", {flat}), test().add("Shape", {like})});
  }

  std::string reduce(const Value& x) {
    const std::string reduced = test().add(pick({"ReduceMean", "ReduceMax", "ReduceL2"}),
                                           {x.name, integers(picks(pick(1, 2), 0, x.rank() - 1))});
    return pick(0, 2) == 0 ? reduced : test().add("Sub", {x.name, reduced});
  }

  /// By weights, or as attention does.
  std::string multiply(const Value& x) {
    if (x.rank() < 2 || pick(0, 2) == 0)
      return test().add("MatMul", {x.name, weights({x.shape.back(), pick(1, largest_)})});
    Shape order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[x.rank() - 1], order[x.rank() - 2]);
    const std::string bounded = test().add("Tanh", {x.name});
    const std::string scores =
        test().add("MatMul", {bounded, test().add("Transpose", {bounded}, {{"perm", order}})});
    return pick(0, 2) == 0 ? scores
                           : test().add("MatMul", {test().add("Softmax", {scores}), x.name});
  }

  std::string pad(const Value& x) {
    return test().add("Pad", {x.name, integers(picks(2 * x.rank(), 0, 1))},
                      {{"mode", pick({"constant", "reflect", "edge", "wrap"})}});
  }

  std::string resize(const Value& x) {
    Values scales(x.rank(), 1);
    for (int64_t axis = std::max<int64_t>(x.rank() - 2, 0); axis < x.rank(); ++axis)
      scales[axis] = std::array{0.5, 0.7, 1.0, 1.5, 2.0, 2.0}[pick(0, 5)];
    const Attributes attributes = {
        {"mode", pick({"nearest", "linear", "linear", "cubic"})},
        {"coordinate_transformation_mode",
         pick({"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"})}};
    if (pick(0, 2) > 0 || x.rank() > 4)
      return test().add("Resize", {x.name, "", test().constant(f32({x.rank()}, scales))},
                        attributes);
    return test().add("Resize", {x.name, "", "", test().add("Shape", {any().name})}, attributes);
  }

  /// As a number, as the end of a range, or to count from the end.
  std::string use_size(const Value& x) {
    const auto to_float = [&](const std::string& name) {
      return test().add("Cast", {name}, {{"to", 1}});
    };
    const std::string zero = test().constant(filled({}, 0, DataType::I64));
    const std::string one = test().constant(filled({}, 1, DataType::I64));
    const int64_t axis = any_axis(x);
    switch (pick(0, 2)) {
      case 0: return test().add("Div", {x.name, test().add("Sqrt", {to_float(extent(x, axis))})});
      case 1:
        return test().add(
            "Add", {x.name, to_float(test().add("Range", {zero, extent(x, x.rank() - 1), one}))});
      default:
        return test().add("Gather", {x.name, test().add("Sub", {extent(x, axis), one})},
                          {{"axis", axis}});
    }
  }

  std::string scan(const Value& x) {
    const int64_t axis = any_axis(x);
    if (pick(0, 1) == 0)
      return test().add_many(2, "TopK", {x.name, integers({2})}, {{"axis", axis}})[0];
    return test().add(
        "CumSum", {x.name, test().constant(filled({}, static_cast<double>(axis), DataType::I64))},
        {{"reverse", pick(0, 1)}});
  }

  std::mt19937 random_;
  int64_t largest_;
  OpenGraph open_;
  std::vector<Value> values_;
};

}  // namespace

OpenGraph random_open_graph(unsigned seed, int steps, int64_t largest) {
  OpenGenerator generator(seed, largest);
  for (int step = 0; step < steps; ++step) generator.try_step();
  return generator.finish();
}

void expect_right_at_every_size(const OpenGraph& open, const SessionOptions& options) {
  const Model model = open.test.model();
  std::string nodes;
  for (const Node& node : open.test.graph.nodes)
    nodes += fmt::format("{}({}) ", node.label(), fmt::join(node.inputs, ", "));
  SCOPED_TRACE(nodes);
  Session reference(model, on_reference());
  Session session(model, options);
  const auto run = [&](Session& on, const Shape& shape) {
    const Outputs outputs = on.run({{model.inputs()[0].name, random_tensor(shape, 1)}});
    return std::vector<Tensor>(outputs.begin(), outputs.end());
  };
  for (const Shape& shape : open.shapes) {
    SCOPED_TRACE(to_string(shape));
    std::vector<Tensor> expected;
    try {
      expected = run(reference, shape);
    } catch (const Error& error) {
      EXPECT_TRUE(fails_with([&] { run(session, shape); }, {error.what()}));
      continue;
    }
    EXPECT_TRUE(all_agree(run(session, shape), expected, options.precision));
  }
}

}  // namespace ocellus::testing
