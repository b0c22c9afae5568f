// TFLite's element-wise operators, reductions and data movement.
#include <array>

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {
namespace {

using Formula = std::function<std::string(Translation&)>;

Rule giving(const Formula& formula) {
  return [formula](Translation& op) { op.set_output(formula(op)); };
}

template <class Options>
Rule arithmetic(const char* name) {
  return giving([name](Translation& op) {
    const auto* options = op.find_options<Options>();
    return op.activate(op.add(name, op.inputs()), options != nullptr ? options->activation() : 0);
  });
}

Rule reduction(const char* name) {
  return giving([name](Translation& op) {
    const auto* options = op.find_options<Reducer>();
    return op.add(name, op.inputs(),
                  {{"keepdims", options != nullptr && options->keeps_axes() ? 1 : 0},
                   {"noop_with_empty_axes", 1}});
  });
}

Rule argument_of(const char* name) {
  return giving([name](Translation& op) {
    return op.cast(
        op.add(name, {op.input(0)}, {{"axis", op.constant_integers(1)[0]}, {"keepdims", 0}}),
        op.output_info().type);
  });
}

std::string square(Translation& op, const std::string& x) { return op.add("Mul", {x, x}); }

std::string floor_division(Translation& op) {
  if (is_float(op.output_info().type)) return op.add("Floor", {op.add("Div", op.inputs())});
  return op.add("Div", {op.add("Sub", {op.input(0), op.add("Mod", op.inputs())}), op.input(1)});
}

/// A condition of one axis picks along the outermost.
std::string select_rows(Translation& op) {
  Shape shape(op.input_shape(1).size(), 1);
  if (op.input_shape(0).size() != 1 || shape.empty()) return op.add("Where", op.inputs());
  shape[0] = -1;
  return op.add("Where",
                {op.add("Reshape", {op.input(0), op.integers(shape)}), op.input(1), op.input(2)});
}

std::string reshape(Translation& op) {
  const bool has_shape = op.has_input(1) && op.input_shape(1).size() == 1;
  return op.add(
      "Reshape",
      {op.input(0), has_shape ? op.input(1) : op.integers(to_list(op.options<Reshape>().shape()))},
      {{"allowzero", 1}});
}

std::string pad(Translation& op, const char* mode) {
  const std::string pads =
      op.add("Reshape", {op.transpose(op.input(1), {1, 0}), op.integers({-1})});
  return op.add("Pad", {op.input(0), pads, op.input(2)}, {{"mode", mode}});
}

std::string concatenate(Translation& op) {
  const auto& options = op.options<Concatenation>();
  return op.activate(op.add("Concat", op.inputs(), {{"axis", options.axis()}}),
                     options.activation());
}

std::string pack(Translation& op) {
  const int64_t axis = op.options<Pack>().axis();
  Names parts = op.inputs();
  for (std::string& part : parts) part = op.add("Unsqueeze", {part, op.integers({axis})});
  return op.add("Concat", parts, {{"axis", axis}});
}

void unpack(Translation& op) {
  const int64_t axis = op.options<Unpack>().axis();
  Names parts = op.add_many(op.output_count(), "Split", {op.input(0)}, {{"axis", axis}});
  for (std::string& part : parts) part = op.add("Squeeze", {part, op.integers({axis})});
  op.set_outputs(parts);
}

void split(Translation& op) {
  op.set_outputs(op.add_many(op.output_count(), "Split", {op.input(1)},
                             {{"axis", op.constant_integers(0)[0]}}));
}

/// One size may be -1, for what the others leave.
void split_by_sizes(Translation& op) {
  const int64_t axis = op.constant_integers(2)[0];
  const std::string given = op.cast(op.input(1), DataType::I64);
  const std::string extent =
      op.add("Gather", {op.add("Shape", {op.input(0)}), op.integers({axis})});
  const std::string rest = op.add("Sub", {extent, op.add("ReduceSum", {op.add("Relu", {given})})});
  const std::string sizes =
      op.add("Where", {op.add("Less", {given, op.integers({0})}), rest, given});
  op.set_outputs(op.add_many(op.output_count(), "Split", {op.input(0), sizes}, {{"axis", axis}}));
}

std::string slice(Translation& op) {
  const std::string starts = op.cast(op.input(1), DataType::I64);
  const std::string sizes = op.cast(op.input(2), DataType::I64);
  const std::string ends =
      op.add("Where", {op.add("Less", {sizes, op.integers({0})}), op.integers({INT64_MAX}),
                       op.add("Add", {starts, sizes})});
  return op.add("Slice", {op.input(0), starts, ends});
}

/// NumPy's indexing: each entry is a range, one index, a new axis or an ellipsis, as the masks say.
std::string strided_slice(Translation& op) {
  const auto& options = op.options<StridedSlice>();
  const Shape steps = op.constant_integers(3);
  require(steps.size() <= kMaxRank, "it has too many entries");
  const int64_t count = std::ssize(steps);
  Shape entries;  // Those that slice.
  Shape axes;
  Shape added;
  Shape dropped;
  std::array<Shape, 2> overrides;  // Of each start and end; 0 for none.
  Shape strides;
  bool past_ellipsis = false;
  for (int64_t i = 0; i < count; ++i) {
    const auto is_set = [i](int mask) { return (mask >> i & 1) != 0; };
    const int64_t axis = past_ellipsis ? i - count : i;
    if (is_set(options.ellipsis_mask())) {
      past_ellipsis = true;
    } else if (is_set(options.new_axis_mask())) {
      added.push_back(axis);
    } else {
      const bool shrinks = is_set(options.shrink_mask());
      const int64_t far = steps[i] > 0 || shrinks ? INT32_MAX : -INT32_MAX;
      entries.push_back(i);
      axes.push_back(axis);
      strides.push_back(shrinks ? INT32_MAX : steps[i]);  // So long a step takes one element.
      overrides[0].push_back(is_set(options.begin_mask()) ? -far : 0);
      overrides[1].push_back(is_set(options.end_mask()) || shrinks ? far : 0);
      if (shrinks) dropped.push_back(axis);
    }
  }
  const auto bound = [&](size_t which) {
    std::string given = op.input(1 + which);
    if (which == 1 && options.end_is_offset()) given = op.add("Add", {given, op.input(1)});
    given = op.add("Gather", {op.cast(given, DataType::I64), op.integers(entries)});
    const std::string fixed = op.integers(overrides[which]);
    return op.add("Where", {op.cast(fixed, DataType::Bool), fixed, given});
  };
  const std::string sliced =
      op.add("Slice", {op.add("Unsqueeze", {op.input(0), op.integers(added)}), bound(0), bound(1),
                       op.integers(axes), op.integers(strides)});
  return dropped.empty() ? sliced : op.add("Squeeze", {sliced, op.integers(dropped)});
}

std::string reverse(Translation& op) {
  const Shape axes = op.constant_integers(1);
  const auto each = [&](int64_t value) { return op.integers(Shape(axes.size(), value)); };
  return op.add("Slice", {op.input(0), each(-1), each(INT64_MIN), op.integers(axes), each(-1)});
}

std::string gather(Translation& op) {
  const auto& options = op.options<Gather>();
  if (options.batch_axes() == 0) return op.add("Gather", op.inputs(), {{"axis", options.axis()}});
  if (options.batch_axes() != options.axis())
    fail(ErrorCode::Unsupported, "axes between the batch axes and 'axis' are not supported");
  return op.add("GatherND", {op.input(0), op.add("Unsqueeze", {op.input(1), op.integers({-1})})},
                {{"batch_dims", options.batch_axes()}});
}

/// An index out of range gives a row without a hot element, a negative one too.
std::string one_hot(Translation& op) {
  const std::string indices = op.input(0);
  const std::string depth = op.add("CastLike", {op.input(1), indices});
  const auto one = [&](size_t position) {
    return op.add("Reshape", {op.input(position), op.integers({1})});
  };
  return op.add(
      "OneHot",
      {op.add("Where", {op.add("Less", {indices, op.number(0, indices)}), depth, indices}), depth,
       op.add("Concat", {one(3), one(2)}, {{"axis", 0}})},
      {{"axis", op.options<OneHot>().axis()}});
}

/// With the batch in the channels' place, moving blocks to the batch is moving them to the depth.
std::string move_blocks(Translation& op, const char* name, const std::string& x) {
  const Shape block = op.constant_integers(1);
  if (block.size() != 2 || block[0] != block[1])
    fail(ErrorCode::Unsupported, "only square blocks of two axes are supported");
  return op.transpose(op.add(name, {op.transpose(x, {3, 0, 1, 2})}, {{"blocksize", block[0]}}),
                      {1, 2, 3, 0});
}

std::string pad_image(Translation& op, const std::string& x, int64_t sign) {
  const Shape pads = op.constant_integers(2);
  require(pads.size() == 4, "it needs the margins of two axes");
  return op.add("Pad", {x, op.integers({0, sign * pads[0], sign * pads[2], 0, 0, sign * pads[1],
                                        sign * pads[3], 0})});
}

template <class Options>
Rule blocks(const char* name) {
  return giving([name](Translation& op) {
    return op.to_nhwc(
        op.add(name, {op.to_nchw(op.input(0))}, {{"blocksize", op.options<Options>().block()}}));
  });
}

void top_k(Translation& op) {
  const Names results = op.add_many(2, "TopK", op.inputs());
  op.set_outputs({results[0], op.cast(results[1], op.output_info(1).type)});
}

void add_same_operators(Rules& rules) {
  const std::initializer_list<std::pair<const char*, const char*>> same = {
      {"ABS", "Abs"},
      {"ADD_N", "Sum"},
      {"BROADCAST_TO", "Expand"},
      {"CEIL", "Ceil"},
      {"COS", "Cos"},
      {"DENSIFY", "Identity"},
      {"ELU", "Elu"},
      {"EQUAL", "Equal"},
      {"EXP", "Exp"},
      {"EXPAND_DIMS", "Unsqueeze"},
      {"FLOOR", "Floor"},
      {"FLOOR_MOD", "Mod"},
      {"GATHER_ND", "GatherND"},
      {"GREATER", "Greater"},
      {"GREATER_EQUAL", "GreaterOrEqual"},
      {"HARD_SWISH", "HardSwish"},
      {"LESS", "Less"},
      {"LESS_EQUAL", "LessOrEqual"},
      {"LOG", "Log"},
      {"LOG_SOFTMAX", "LogSoftmax"},
      {"LOGICAL_AND", "And"},
      {"LOGICAL_NOT", "Not"},
      {"LOGICAL_OR", "Or"},
      {"LOGISTIC", "Sigmoid"},
      {"MAXIMUM", "Max"},
      {"MINIMUM", "Min"},
      {"NEG", "Neg"},
      {"POW", "Pow"},
      {"PRELU", "PRelu"},
      {"QUANTIZE", "Identity"},
      {"RANGE", "Range"},
      {"RELU", "Relu"},
      {"ROUND", "Round"},
      {"SELECT_V2", "Where"},
      {"SIGN", "Sign"},
      {"SIN", "Sin"},
      {"SQRT", "Sqrt"},
      {"TANH", "Tanh"},
      {"TILE", "Tile"},
      {"BITWISE_XOR", "BitwiseXor"}};
  for (const auto& [theirs, ours] : same) {
    rules[theirs] = giving([ours = ours](Translation& op) { return op.add(ours, op.inputs()); });
  }
}

}  // namespace

void add_tensor_rules(Rules& rules) {
  using T = Translation&;
  add_same_operators(rules);
  rules.insert({
      {"ADD", arithmetic<Add>("Add")},
      {"SUB", arithmetic<Sub>("Sub")},
      {"MUL", arithmetic<Mul>("Mul")},
      {"DIV", arithmetic<Div>("Div")},
      {"MEAN", reduction("ReduceMean")},
      {"SUM", reduction("ReduceSum")},
      {"REDUCE_PROD", reduction("ReduceProd")},
      {"REDUCE_MAX", reduction("ReduceMax")},
      {"REDUCE_MIN", reduction("ReduceMin")},
      {"REDUCE_ANY", reduction("ReduceMax")},
      {"REDUCE_ALL", reduction("ReduceMin")},
      {"ARG_MAX", argument_of("ArgMax")},
      {"ARG_MIN", argument_of("ArgMin")},
      {"SPACE_TO_DEPTH", blocks<SpaceToDepth>("SpaceToDepth")},
      {"DEPTH_TO_SPACE", blocks<DepthToSpace>("DepthToSpace")},
      {"UNPACK", unpack},
      {"SPLIT", split},
      {"SPLIT_V", split_by_sizes},
      {"TOPK_V2", top_k},
  });
  const std::initializer_list<std::pair<const char*, Formula>> formulas = {
      {"CONCATENATION", concatenate},
      {"FLOOR_DIV", floor_division},
      {"GATHER", gather},
      {"ONE_HOT", one_hot},
      {"PACK", pack},
      {"RESHAPE", reshape},
      {"REVERSE_V2", reverse},
      {"SELECT", select_rows},
      {"SLICE", slice},
      {"STRIDED_SLICE", strided_slice},
      {"PAD", [](T op) { return pad(op, "constant"); }},
      {"PADV2", [](T op) { return pad(op, "constant"); }},
      {"MIRROR_PAD",
       [](T op) {
         return pad(op, op.options<MirrorPad>().repeats_edge() ? "symmetric" : "reflect");
       }},
      {"CAST", [](T op) { return op.cast(op.stored_input(0), op.output_info().type); }},
      {"DEQUANTIZE", [](T op) { return op.cast(op.input(0), op.output_info().type); }},
      {"SHAPE",
       [](T op) { return op.cast(op.add("Shape", {op.stored_input(0)}), op.output_info().type); }},
      {"RELU_N1_TO_1", [](T op) { return op.activate(op.input(0), 2); }},
      {"RELU6", [](T op) { return op.activate(op.input(0), 3); }},
      {"RELU_0_TO_1",
       [](T op) { return op.add("Clip", {op.input(0)}, {{"min", 0.0F}, {"max", 1.0F}}); }},
      {"LEAKY_RELU",
       [](T op) {
         return op.add("LeakyRelu", op.inputs(), {{"alpha", op.options<LeakyRelu>().alpha()}});
       }},
      {"GELU",
       [](T op) {
         return op.add("Gelu", op.inputs(),
                       {{"approximate", op.options<Gelu>().approximate() ? "tanh" : "none"}});
       }},
      {"RSQRT", [](T op) { return op.add("Reciprocal", {op.add("Sqrt", op.inputs())}); }},
      {"SQUARE", [](T op) { return square(op, op.input(0)); }},
      {"SQUARED_DIFFERENCE", [](T op) { return square(op, op.add("Sub", op.inputs())); }},
      {"NOT_EQUAL", [](T op) { return op.add("Not", {op.add("Equal", op.inputs())}); }},
      {"TRANSPOSE", [](T op) { return op.transpose(op.input(0), op.constant_integers(1)); }},
      {"SQUEEZE",
       [](T op) {
         return op.add("Squeeze",
                       {op.input(0), op.integers(to_list(op.options<Squeeze>().axes()))});
       }},
      {"EMBEDDING_LOOKUP", [](T op) { return op.add("Gather", {op.input(1), op.input(0)}); }},
      {"FILL", [](T op) { return op.add("Expand", {op.input(1), op.input(0)}); }},
      {"ZEROS_LIKE",
       [](T op) {
         return op.add("Expand", {op.number(0, op.input(0)), op.add("Shape", op.inputs())});
       }},
      {"WHERE", [](T op) { return op.transpose(op.add("NonZero", op.inputs()), {1, 0}); }},
      {"SPACE_TO_BATCH_ND",
       [](T op) { return move_blocks(op, "SpaceToDepth", pad_image(op, op.input(0), 1)); }},
      {"BATCH_TO_SPACE_ND",
       [](T op) { return pad_image(op, move_blocks(op, "DepthToSpace", op.input(0)), -1); }},
      {"CUMSUM",
       [](T op) {
         const auto& options = op.options<Cumsum>();
         return op.add(
             "CumSum", op.inputs(),
             {{"exclusive", options.exclusive() ? 1 : 0}, {"reverse", options.reverse() ? 1 : 0}});
       }},
  };
  for (const auto& [name, formula] : formulas) rules[name] = giving(formula);
}

}  // namespace ocellus::tflite
