#include "graph/ops/math/reductions.h"

namespace ocellus {
namespace {

struct Moments {
  Value mean;
  Value variance;
};

/// In two passes: the mean of squares less the squared mean would cancel badly. The first sums the
/// differences from one element, so that its rounding is small beside the spread, and not merely
/// beside the mean.
Moments moments_of(Lowering& op, const Value& x, const std::vector<int>& axes) {
  const auto pivot = [&](Indices at) {
    if (x.size() == 0) return number(x.type, 0);
    for (const int axis : axes) at[axis] = index(x.shape[axis]) / 2;
    return x(at);
  };
  const Value offset =
      mean_over(op, x.type, x.shape, axes, [&](const Indices& at) { return x(at) - pivot(at); });
  const Value mean =
      op.map(x.type, offset.shape, [&](const Indices& at) { return pivot(at) + offset(at); });
  return {mean, mean_over(op, x.type, x.shape, axes, [&](const Indices& at) {
            const Expr deviation = x(at) - mean(at);
            return deviation * deviation;
          })};
}

Expr inverse_deviation(const Lowering& op, const Expr& variance) {
  return 1 / apply(Op::Sqrt, variance + op.node.real("epsilon", 1e-5F));
}

Expr standardise(const Lowering& op, const Value& x, const Moments& moments, const Indices& at) {
  return (x(at) - moments.mean(at)) * inverse_deviation(op, moments.variance(at));
}

/// An input with one value for each of `channels`.
Value channel_input(const Lowering& op, int position, const Extent& channels) {
  Value values = op.float_input(position);
  require(values.size() == channels, "input '{}' has shape {}, but there are {} channels",
          op.node.inputs[position], to_string(values.shape), channels);
  return values;
}

void batch_normalisation(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  // With `spatial` off, as old opsets allow, each element of a sample has its own statistics.
  const Extents features = slice(x.shape, 1, op.node.flag("spatial", true) ? 2 : x.rank());
  const Extent count = element_count(features);
  const auto parameter = [&](const Value& values, const Expr& at) {
    return cast(values.flat(at), x.type);
  };
  Moments moments{channel_input(op, 3, count), channel_input(op, 4, count)};
  if (op.node.flag("training_mode")) {
    const Moments running = moments;
    moments = moments_of(op, x, concatenate({0}, axes_from(2, x.rank())));
    const float momentum = op.node.real("momentum", 0.9F);
    const auto blend = [&](const Value& old, const Value& now) {
      return op.map(old.type, {count}, [&](const Indices& at) {
        return old.flat(at[0]) * momentum + cast(now.flat(at[0]), old.type) * (1 - momentum);
      });
    };
    op.set_output(1, blend(running.mean, moments.mean));
    op.set_output(2, blend(running.variance, moments.variance));
  }
  const Value factor = op.map(x.type, {count}, [&](const Indices& at) {
    return parameter(channel_input(op, 1, count), at[0]) *
           inverse_deviation(op, parameter(moments.variance, at[0]));
  });
  op.output(op.float_input(0).type, x.shape, [&](const Indices& at) {
    const Expr feature = flatten(slice(at, 1, 1 + features.size()), features);
    return (x(at) - parameter(moments.mean, feature)) * factor({feature}) +
           parameter(channel_input(op, 2, count), feature);
  });
}

void normalise_groups(Lowering& op, const Extent& groups, bool parameters_by_group) {
  const Value x = op.float_input(0);
  require(groups > 0 && x.shape[1] % groups == 0, "{} channels do not divide into {} groups",
          x.shape[1], groups);
  const Extent size = x.shape[1] / groups;
  const Extents shape = concatenate({x.shape[0], groups, size}, slice(x.shape, 2));
  const Value grouped = op.reshape(x, shape);
  const Moments moments = moments_of(op, grouped, axes_from(2, grouped.rank()));
  op.output(x.type, x.shape, [&](const Indices& at) {
    const auto parameter = [&](int position) {
      return parameters_by_group ? channel_input(op, position, groups).flat(at[1] / size)
                                 : channel_input(op, position, x.shape[1]).flat(at[1]);
    };
    const Indices split = concatenate({at[0], at[1] / size, at[1] % size}, slice(at, 2));
    return standardise(op, grouped, moments, split) * parameter(1) + parameter(2);
  });
}

void instance_normalisation(Lowering& op) {
  normalise_groups(op, op.input_of_rank(0, 3, true).shape[1], false);
}

void group_normalisation(Lowering& op) {
  const Extent channels = op.input_of_rank(0, 2, true).shape[1];
  normalise_groups(op, op.node.integer("num_groups"), op.input(1).size() != channels);
}

Expr broadcast_parameter(const Lowering& op, int position, const Indices& at) {
  const Value x = op.input(0);
  const Value values = op.float_input(position);
  require(broadcast_shapes(x.shape, values.shape) == x.shape, "input '{}' of {} does not fit {}",
          op.node.inputs[position], to_string(values.shape), to_string(x.shape));
  return cast(values.broadcast(at), x.type);
}

std::vector<int> trailing_axes(const Lowering& op, const Value& x) {
  return axes_from(x.axis(op.node.integer("axis", -1)), x.rank());
}

void layer_normalisation(Lowering& op) {
  const Value x = op.float_input(0);
  const Moments moments = moments_of(op, x, trailing_axes(op, x));
  op.output(x.type, x.shape, [&](const Indices& at) {
    const Expr scaled = standardise(op, x, moments, at) * broadcast_parameter(op, 1, at);
    return op.has_input(2) ? scaled + broadcast_parameter(op, 2, at) : scaled;
  });
  const DataType stash = from_onnx_type(op.node.integer("stash_type", 1));
  op.set_output(1, op.map(stash, moments.mean.shape,
                          [&](const Indices& at) { return cast(moments.mean(at), stash); }));
  op.set_output(2, op.map(stash, moments.mean.shape, [&](const Indices& at) {
    return cast(inverse_deviation(op, moments.variance(at)), stash);
  }));
}

void rms_normalisation(Lowering& op) {
  const Value x = op.float_input(0);
  const Value power = mean_over(op, x.type, x.shape, trailing_axes(op, x),
                                [&](const Indices& at) { return x(at) * x(at); });
  const DataType type = op.input(1).type;
  op.output(type, x.shape, [&](const Indices& at) {
    return cast(x(at) * inverse_deviation(op, power(at)) * broadcast_parameter(op, 1, at), type);
  });
}

void mean_variance_normalisation(Lowering& op) {
  const Value x = op.float_input(0);
  const std::vector<int> axes = normalise_axes(op.node.integers("axes", Shape{0, 2, 3}), x.rank());
  const Moments moments = moments_of(op, x, axes.empty() ? axes_from(0, x.rank()) : axes);
  op.output(x.type, x.shape, [&](const Indices& at) {
    return (x(at) - moments.mean(at)) /
           (apply(Op::Sqrt, moments.variance(at)) + op.node.real("epsilon", 1e-9F));
  });
}

void lp_normalisation(Lowering& op) {
  const Value x = op.float_input(0);
  const int64_t order = op.node.integer("p", 2);
  require(order == 1 || order == 2, "'p' is {}, but must be 1 or 2", order);
  const Value sum = reduce_axes(
      op, Op::Add, x.type, x.shape, {x.axis(op.node.integer("axis", -1))},
      [&](const Indices& at) { return order == 1 ? apply(Op::Abs, x(at)) : x(at) * x(at); });
  op.output(x.type, x.shape, [&](const Indices& at) {
    const Expr norm = order == 1 ? sum(at) : apply(Op::Sqrt, sum(at));
    return select(equal(norm, 0), norm, x(at) / norm);
  });
}

void local_response_normalisation(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  const int64_t size = op.node.integer("size");
  op.output(x.type, x.shape, [&](const Indices& at) {
    const Expr sum = op.reduce(Op::Add, {size}, [&](const Indices& step) {
      const Expr channel = at[1] + step[0] - (size - 1) / 2;
      const Expr neighbour = x(with(at, 1, channel));
      return select(within(channel, x.shape[1]), neighbour * neighbour, like(neighbour, 0));
    });
    const Expr base = sum * (op.node.real("alpha", 1e-4F) / static_cast<double>(size)) +
                      op.node.real("bias", 1.0F);
    return x(at) / apply(Op::Pow, base, op.node.real("beta", 0.75F));
  });
}

void normalise_planar_yuv(Lowering& op) {
  const Value x = op.input_of_rank(0, 2, true);
  require(x.type == DataType::F32 || x.type == DataType::F16 || x.type == DataType::U8 ||
              x.type == DataType::I8,
          "the input is {}, but must be f32, f16, u8 or i8", name_of(x.type));
  const int axis = op.node.text("layout", "nchw") == "nchw" ? 1 : x.rank() - 1;
  const Value mean = channel_input(op, 1, x.shape[axis]);
  const Value deviation = channel_input(op, 2, x.shape[axis]);
  const DataType type = x.type == DataType::F16 ? DataType::F16 : DataType::F32;
  op.output(type, x.shape, [&](const Indices& at) {
    return (cast(x(at), type) - cast(mean.flat(at[axis]), type)) /
           cast(deviation.flat(at[axis]), type);
  });
}

}  // namespace

void add_normalisations(Operators& table) {
  table.insert({
      {"BatchNormalization",
       {5,
        {"epsilon", "momentum", "spatial", "is_test", "training_mode"},
        batch_normalisation,
        {1, 5}}},
      {"InstanceNormalization", {3, {"epsilon"}, instance_normalisation}},
      {"GroupNormalization",
       {3, {"epsilon", required(at_least("num_groups", 1)), "stash_type"}, group_normalisation}},
      {"LayerNormalization",
       {{2, 3}, {"axis", "epsilon", "stash_type"}, layer_normalisation, {1, 3}}},
      {"RMSNormalization", {2, {"axis", "epsilon", "stash_type"}, rms_normalisation}},
      {"MeanVarianceNormalization", {1, {"axes", "epsilon"}, mean_variance_normalisation}},
      {"LpNormalization", {1, {"axis", "p"}, lp_normalisation}},
      {"LRN",
       {1, {"alpha", "beta", "bias", required(at_least("size", 1))}, local_response_normalisation}},
      {"NormalizePlanarYUV", {3, {one_of("layout", {"nchw", "nhwc"})}, normalise_planar_yuv}},
  });
  table.emplace("Normalize", table.at("NormalizePlanarYUV"));
}

}  // namespace ocellus
