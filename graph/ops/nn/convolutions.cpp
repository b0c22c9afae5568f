#include "graph/ops/nn/convolutions.h"

#include "graph/ops/nn/windows.h"

namespace ocellus {
namespace {

void convolution(Lowering& op) {
  const Value x = op.input_of_rank(0, 3, true);
  const Value w = op.input_of_rank(1, x.rank());
  const int64_t groups = op.node.integer("group", 1);
  require(x.shape[1] == w.shape[1] * groups && w.shape[0] % groups == 0,
          "weights of shape {} in {} group(s) do not fit an input of shape {}", to_string(w.shape),
          groups, to_string(x.shape));
  const auto windows = make_windows(op.node, slice(x.shape, 2), kernel_of(op, w));
  const Extent channels = w.shape[0] / groups;
  SumOfProducts sum = over_channels(x, groups, channels, {windows.begin(), windows.end()});
  sum.weight = [&](const ProductPoint& p) {
    return w(concatenate({p.group * channels + p.channel, p.depth}, p.position));
  };
  const Value sums = sum_products(op, sum);
  output_with_bias(op, sums.shape, sums);
}

void causal_convolution(Lowering& op) {
  const Value x = op.input_of_rank(0, 3);
  const int64_t dilation = op.node.integer("dilation", 1);
  const Extents history = with(x.shape, 2, (op.input_of_rank(1, 3).shape[2] - 1) * dilation);
  const Value past =
      op.has_input(3) ? op.input(3)
                      : op.map(x.type, history, [&](const Indices&) { return number(x.type, 0); });
  require(past.shape == history, "the state has shape {}, but needs {}", to_string(past.shape),
          to_string(history));
  const Value all = op.call("Concat", {past, x}, {{"axis", 2}});
  // The weights have a filter for each channel, so pinning their number costs nothing.
  const Value sums = x.size() == 0
                         ? x
                         : op.call("Conv", {all, op.input(1), op.operand(2)},
                                   {{"group", x.shape[1].pin()}, {"dilations", Shape{dilation}}});
  op.set_output(0, op.node.text("activation", "none") == "none" ? sums : op.call("Swish", {sums}));
  op.set_output(1, op.map(x.type, history,
                          [&](const Indices& at) { return all(with(at, 2, at[2] + x.shape[2])); }));
}

/// Adds each block of the input to the place in the image that a convolution would read it from.
void columns_to_image(Lowering& op) {
  const Value x = op.input_of_rank(0, 3);
  const Extents image = op.known_sizes(1);
  const Shape kernel = op.known_integers(2);
  element_count(image);
  const auto windows = make_windows(op.node, image, kernel);
  Extents blocks;
  for (const Window& window : windows) blocks.push_back(window.output);
  const int64_t taps = element_count(kernel);
  require(x.shape[1] % taps == 0 && x.shape[2] == element_count(blocks),
          "shape {} does not hold {} blocks of {}", to_string(x.shape), to_string(blocks),
          to_string(kernel));
  op.output(x.type, concatenate({x.shape[0], x.shape[1] / taps}, image), [&](const Indices& at) {
    return op.reduce_nested(Op::Add, kernel, [&](const Indices& tap) {
      Indices block;
      Expr exists = boolean(true);
      for (size_t axis = 0; axis < windows.size(); ++axis) {
        const Window& window = windows[axis];
        const Expr start = at[axis + 2] + window.pad - tap[axis] * window.dilation;
        block.push_back(start / window.stride);
        exists = exists & equal(start % window.stride, 0) & within(block.back(), window.output);
      }
      return select(exists, x({at[0], at[1] * taps + flatten(tap, kernel), flatten(block, blocks)}),
                    number(x.type, 0));
    });
  });
}

}  // namespace

Shape kernel_of(const Lowering& op, const Value& weights) {
  Shape kernel = pin(slice(weights.shape, 2));
  require(op.node.integers("kernel_shape", kernel) == kernel,
          "'kernel_shape' does not match weights of shape {}", to_string(weights.shape));
  return kernel;
}

SumOfProducts over_channels(const Value& x, int64_t groups, const Extent& channels,
                            const std::vector<Window>& windows) {
  const Extent depth = x.shape[1] / groups;
  Extents shape = {x.shape[0], groups * channels};
  for (const Window& window : windows) shape.push_back(window.output);
  return {.type = x.type,
          .batch = x.shape[0],
          .groups = groups,
          .depth = depth,
          .channels = channels,
          .windows = windows,
          .input =
              [=](const ProductPoint& p) {
                return x(concatenate({p.batch, p.group * depth + p.depth}, p.position));
              },
          .shape = shape,
          .store =
              [=](const ProductPoint& p) {
                return concatenate({p.batch, p.group * channels + p.channel}, p.position);
              }};
}

void output_with_bias(Lowering& op, const Extents& shape, const ElementRule& sum) {
  if (op.has_input(2)) {
    require(op.input(2).shape == Extents{shape[1]},
            "the bias has shape {}, but there are {} channels", to_string(op.input(2).shape),
            shape[1]);
  }
  op.output(op.input(0).type, shape, [&](const Indices& at) {
    return op.has_input(2) ? sum(at) + op.input(2)({at[1]}) : sum(at);
  });
}

void add_convolutions(Operators& table) {
  const AttributeRule group = at_least("group", 1);
  table.insert({
      {"Conv", {{2, 3}, window_attributes({group}), convolution}},
      {"CausalConvWithState",
       {{2, 4},
        {at_least("dilation", 1), one_of("activation", {"none", "silu", "swish"})},
        causal_convolution,
        {1, 2}}},
      {"Col2Im", sized_by({1, 2}, {3, window_attributes({}), columns_to_image})},
  });
}

}  // namespace ocellus
