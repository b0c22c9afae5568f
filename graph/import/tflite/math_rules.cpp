// TFLite's element-wise operators and reductions.
#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {
namespace {

using RealRule = std::function<std::string(Translation&)>;

Rule on_real_values(const RealRule& formula) {
  return [formula](Translation& op) { op.set_output(formula(op)); };
}

/// For a kernel that takes integers of up to `bytes` as quantised, and a missing scale as 0.
void require_scale(const Translation& op, size_t bytes) {
  const TensorInfo input = op.input_info(0);
  if (is_integer(input.type) && size_of(input.type) <= bytes && input.scale.empty())
    fail(ErrorCode::Unsupported, "{} without a scale is not supported", name_of(input.type));
}

template <class Options>
Rule arithmetic(const char* name, size_t scaled_bytes = 0) {
  return on_real_values([=](Translation& op) {
    require_scale(op, scaled_bytes);
    const int activation = op.options<Options>().activation();
    if (activation == kReluOne && op.input_info(0).type == DataType::U32)
      fail(ErrorCode::Unsupported,
           "a fused RELU_N1_TO_1 is not supported for u32: LiteRT wraps its -1");
    return op.activate(op.add(name, op.inputs()), activation);
  });
}

Attributes reduction_attributes(const Translation& op) {
  return {{"keepdims", int64_t{op.options<Reducer>().keeps_axes()}}, {"noop_with_empty_axes", 1}};
}

Rule summing(const char* name, size_t scaled_bytes) {
  return on_real_values([=](Translation& op) {
    require_scale(op, scaled_bytes);
    return op.add(name, op.inputs(), reduction_attributes(op));
  });
}

/// LiteRT compares quantised values of 8 bits in steps of 1/256, and those of 16 exactly.
std::string compare(Translation& op, const std::string& name) {
  const TensorInfo first = op.input_info(0);
  if (first.scale.empty() || size_of(first.type) > 2) return op.add(name, op.stored_inputs());
  Names operands = op.inputs();
  if (size_of(first.type) == 2) return op.add(name, operands);
  for (std::string& x : operands) x = op.add("Round", {op.add("Mul", {x, op.number(256, x)})});
  return op.add(name, operands);
}

std::string is_unequal(Translation& op) {
  if (op.input_info(0).type == DataType::I16) require_scale(op, 2);
  return op.add("Not", {compare(op, "Equal")});
}

std::string leak_by_slopes(Translation& op) {
  if (op.input_info(1).type == DataType::I16)
    fail(ErrorCode::Unsupported, "slopes of i16 are not supported: LiteRT reads them as i8");
  return op.add("PRelu", op.inputs());
}

Rule picking(const char* name) {
  return [name](Translation& op) {
    op.set_stored_output(op.add(name, op.stored_inputs(), reduction_attributes(op)));
  };
}

Rule picking_extreme(const char* name) {
  return [name](Translation& op) {
    Attributes attributes = reduction_attributes(op);
    if (is_float(op.input_info(0).type)) attributes["ignore_nan"] = 1;
    op.set_stored_output(op.add(name, op.stored_inputs(), attributes));
  };
}

/// LiteRT copies a lone element, whatever the scales.
void multiply_along(Translation& op) {
  const std::optional<Shape> shape = fixed_shape(op.input_info(0));
  (shape && element_count(*shape) == 1 ? picking("ReduceProd") : summing("ReduceProd", 0))(op);
}

template <class Options>
Rule argument_of(const char* name) {
  return [name](Translation& op) {
    const DataType type = op.has_options<Options>() ? from_tflite_type(op.options<Options>().type())
                                                    : op.output_info().type;
    op.set_stored_output(
        op.cast(op.add_with_axes(1, name, {op.stored_input(0)}, 1, {{"keepdims", 0}})[0], type));
  };
}

void top_k(Translation& op) {
  const Names results = op.add_many(2, "TopK", op.stored_inputs());
  op.set_stored_outputs({results[0], op.cast(results[1], op.output_info(1).type)});
}

std::string square(Translation& op, const std::string& x) { return op.add("Mul", {x, x}); }

void floor_division(Translation& op) {
  const Names operands = op.stored_inputs();
  const std::string quotient = op.add("Div", operands);
  if (is_float(op.input_info(0).type)) return op.set_stored_output(op.add("Floor", {quotient}));
  // The quotient is truncated. Where that differs from rounding down, so do the two remainders.
  const std::string is_down =
      op.add("Equal", {op.add("Mod", operands), op.add("Mod", operands, {{"fmod", 1}})});
  op.set_stored_output(
      op.add("Where", {is_down, quotient, op.add("Sub", {quotient, op.number(1, quotient)})}));
}

/// Unlike other operators, it takes the scale of an i32 too.
void requantise(Translation& op) {
  const TensorInfo from = op.input_info(0);
  const TensorInfo to = op.output_info();
  require(!to.scale.empty(), "its output has no scale");
  const bool is_wide = from.type == DataType::I32 && from.scale.size() == 1;
  const std::string real = is_wide ? op.dequantise(op.stored_input(0), from, 0) : op.input(0);
  if (size_of(to.type) <= 2) return op.set_output(real);
  if (to.scale.size() > 1)
    fail(ErrorCode::Unsupported, "{} with a scale for each channel is not supported",
         name_of(to.type));
  const std::string steps =
      op.cast(op.add("Round", {op.add("Div", {real, op.number(to.scale[0], real)})}), to.type);
  op.set_stored_output(
      op.add("Add", {steps, op.constant(make_integer_tensor(to.type, {}, to.zero_point))}));
}

void add_same_operators(Rules& rules) {
  using Pairs = std::initializer_list<std::pair<const char*, const char*>>;
  const Pairs real = {{"ABS", "Abs"},
                      {"CEIL", "Ceil"},
                      {"COS", "Cos"},
                      {"ELU", "Elu"},
                      {"EXP", "Exp"},
                      {"FLOOR", "Floor"},
                      {"HARD_SWISH", "HardSwish"},
                      {"LOG", "Log"},
                      {"LOG_SOFTMAX", "LogSoftmax"},
                      {"LOGISTIC", "Sigmoid"},
                      {"RELU", "Relu"},
                      {"ROUND", "Round"},
                      {"SIN", "Sin"},
                      {"SQRT", "Sqrt"},
                      {"TANH", "Tanh"}};
  for (const auto& [theirs, ours] : real)
    rules[theirs] =
        on_real_values([ours = ours](Translation& op) { return op.add(ours, op.inputs()); });
  const Pairs stored = {{"ADD_N", "Sum"},       {"BITWISE_XOR", "BitwiseXor"},
                        {"FLOOR_MOD", "Mod"},   {"LOGICAL_AND", "And"},
                        {"LOGICAL_NOT", "Not"}, {"LOGICAL_OR", "Or"},
                        {"MAXIMUM", "Max"},     {"MINIMUM", "Min"},
                        {"POW", "Pow"},         {"RANGE", "Range"},
                        {"SIGN", "Sign"},       {"NEG", "Neg"}};
  for (const auto& [theirs, ours] : stored)
    rules[theirs] = [ours = ours](Translation& op) {
      op.set_stored_output(op.add(ours, op.stored_inputs()));
    };
}

}  // namespace

void add_math_rules(Rules& rules) {
  using T = Translation&;
  add_same_operators(rules);
  rules.insert({
      {"ADD", arithmetic<Add>("Add")},
      {"SUB", arithmetic<Sub>("Sub")},
      {"MUL", arithmetic<Mul>("Mul", 1)},
      {"DIV", arithmetic<Div>("Div", 2)},
      {"MEAN", summing("ReduceMean", 2)},
      {"SUM", summing("ReduceSum", 2)},
      {"REDUCE_PROD", multiply_along},
      {"REDUCE_MAX", picking_extreme("ReduceMax")},
      {"REDUCE_MIN", picking_extreme("ReduceMin")},
      {"REDUCE_ANY", picking("ReduceMax")},
      {"REDUCE_ALL", picking("ReduceMin")},
      {"ARG_MAX", argument_of<ArgMax>("ArgMax")},
      {"ARG_MIN", argument_of<ArgMin>("ArgMin")},
      {"TOPK_V2", top_k},
      {"FLOOR_DIV", floor_division},
      {"QUANTIZE", requantise},
      {"CAST",
       [](T op) { op.set_stored_output(op.cast(op.stored_input(0), op.output_info().type)); }},
  });
  const std::initializer_list<std::pair<const char*, RealRule>> formulas = {
      {"DEQUANTIZE", [](T op) { return op.cast(op.input(0), DataType::F32); }},
      {"RELU_N1_TO_1", [](T op) { return op.activate(op.input(0), kReluOne); }},
      {"RELU6", [](T op) { return op.activate(op.input(0), kReluSix); }},
      {"RELU_0_TO_1", [](T op) { return op.clip(op.input(0), 0, 1); }},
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
      {"PRELU", leak_by_slopes},
      {"NOT_EQUAL", is_unequal},
      {"EQUAL", [](T op) { return compare(op, "Equal"); }},
      {"GREATER", [](T op) { return compare(op, "Greater"); }},
      {"GREATER_EQUAL", [](T op) { return compare(op, "GreaterOrEqual"); }},
      {"LESS", [](T op) { return compare(op, "Less"); }},
      {"LESS_EQUAL", [](T op) { return compare(op, "LessOrEqual"); }},
      {"CUMSUM",
       [](T op) {
         const auto& options = op.options<Cumsum>();
         return op.add(
             "CumSum", op.inputs(),
             {{"exclusive", options.exclusive() ? 1 : 0}, {"reverse", options.reverse() ? 1 : 0}});
       }},
  };
  for (const auto& [name, formula] : formulas) rules[name] = on_real_values(formula);
}

}  // namespace ocellus::tflite
