// Fused operators that ONNX Runtime's optimiser leaves in files. Each is taken apart again, since
// the planner fuses the parts anyway.
#include <algorithm>

#include "graph/ops/math/reductions.h"
#include "graph/ops/nn/windows.h"

namespace ocellus {
namespace {

Value activated(Lowering& op, const Value& x) {
  const std::string name = op.node.text("activation", "");
  if (name.empty()) return x;
  const std::vector<float> listed =
      op.node.has("activation_params") ? op.node.reals("activation_params") : std::vector<float>();
  const std::vector<std::string> keys = name == "Clip"
                                            ? std::vector<std::string>{"min", "max"}
                                            : std::vector<std::string>{"alpha", "beta", "gamma"};
  Attributes settings;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i < listed.size()) settings[keys[i]] = listed[i];
    if (op.node.has("activation_" + keys[i]))
      settings[keys[i]] = op.node.real("activation_" + keys[i]);
  }
  const auto found = operators().find(name);
  require(name == "Clip" || (found != operators().end() && found->second.formula),
          "unknown activation '{}'", name);
  return op.call(name, {x}, settings);
}

Value plus(Lowering& op, const Value& x, int input) {
  return op.has_input(input) ? op.call("Add", {x, op.input(input)}) : x;
}

void fused_convolution(Lowering& op) {
  const Value sums =
      op.call("Conv", {op.input(0), op.input(1), op.operand(2)}, convolution_attributes(op));
  op.set_output(0, activated(op, plus(op, sums, 3)));
}

void fused_gemm(Lowering& op) {
  const Attributes own = op.attributes({"alpha", "beta", "transA", "transB"});
  op.set_output(0, activated(op, op.call("Gemm", {op.input(0), op.input(1), op.operand(2)}, own)));
}

void fused_matmul(Lowering& op) {
  const auto operand = [&](int input, const std::string& letter) {
    const Value x = op.input(input);
    if (x.rank() < 2) return x;
    const std::vector<int> axes = axes_from(0, x.rank());
    Shape order(axes.begin(), axes.end());
    if (op.node.flag("transBatch" + letter))
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (op.node.flag("trans" + letter)) std::swap(order[order.size() - 2], order.back());
    return op.call("Transpose", {x}, {{"perm", order}});
  };
  const Value product = op.call("MatMul", {operand(0, "A"), operand(1, "B")});
  op.output(product.type, product.shape,
            [&](const Indices& at) { return product(at) * op.node.real("alpha", 1.0F); });
}

Operator gelu_with_bias(Arity inputs, const char* approximation) {
  return {inputs, {}, [approximation](Lowering& op) {
            op.set_output(
                0, op.call("Gelu", {plus(op, op.input(0), 1)}, {{"approximate", approximation}}));
          }};
}

void quick_gelu(Lowering& op) {
  op.set_output(0, op.call("Swish", {op.input(0)}, {{"alpha", op.node.real("alpha", 1.702F)}}));
}

Attributes epsilon_of(const Lowering& op) { return {{"epsilon", op.node.real("epsilon", 1e-12F)}}; }

void skip_layer_normalisation(Lowering& op) {
  const Value sum = plus(op, plus(op, op.input(0), 1), 4);
  const std::vector<Value> results =
      op.call_for(3, "LayerNormalization", {sum, op.input(2), op.operand(3)}, epsilon_of(op));
  for (int output = 0; output < 3; ++output) op.set_output(output, results[output]);
  op.set_output(3, sum);
}

void skip_rms_normalisation(Lowering& op) {
  const Value sum = plus(op, plus(op, op.input(0), 1), 3);
  op.set_output(0, op.call("RMSNormalization", {sum, op.input(2)}, epsilon_of(op)));
  const Value power = mean_over(op, sum.type, sum.shape, {sum.axis(-1)},
                                [&](const Indices& at) { return sum(at) * sum(at); });
  op.set_output(1, op.map(DataType::F32, power.shape,
                          [](const Indices&) { return number(DataType::F32, 0); }));
  op.set_output(2, op.map(DataType::F32, power.shape, [&](const Indices& at) {
    return cast(1 / apply(Op::Sqrt, power(at) + op.node.real("epsilon", 1e-12F)), DataType::F32);
  }));
  op.set_output(3, sum);
}

void simplified_layer_normalisation(Lowering& op) {
  op.set_output(0, op.call("RMSNormalization", {op.input(0), op.input(1)}, op.node.attributes));
}

void embed_and_normalise(Lowering& op) {
  const Value words = op.input_of_rank(0, 2);
  const Value positions =
      op.has_input(8) ? op.input(8)
                      : op.map(DataType::I32, words.shape, [](const Indices& at) { return at[1]; });
  Value sum = op.call("Add", {op.call("Gather", {op.input(2), words}),
                              op.call("Gather", {op.input(3), positions})});
  if (op.has_input(1)) sum = op.call("Add", {sum, op.call("Gather", {op.input(4), op.input(1)})});
  op.set_output(0, op.call("LayerNormalization", {sum, op.input(5), op.input(6)}, epsilon_of(op)));
  op.set_output(1, op.map(DataType::I32, {words.shape[0]}, [&](const Indices& at) {
    if (!op.has_input(7)) return number(DataType::I32, 0);
    return op.reduce(Op::Add, {words.shape[1]}, [&](const Indices& i) {
      return cast(equal(op.input(7)({at[0], i[0]}), 1), DataType::I32);
    });
  }));
  op.set_output(2, sum);
}

void embed_quantised(Lowering& op) {
  // The three tables, the scale and the bias have their scales and zero points in the same order.
  std::vector<Operand> inputs = {op.input(0), op.operand(1)};
  for (int table = 2; table < 7; ++table) {
    inputs.emplace_back();
    if (!op.has_input(table)) continue;
    inputs.back() =
        op.call("DequantizeLinear", {op.input(table), op.input(table + 6), op.input(table + 11)});
  }
  inputs.push_back(op.operand(7));
  const std::vector<Value> results =
      op.call_for(2, "com.microsoft.EmbedLayerNormalization", inputs, epsilon_of(op));
  op.set_output(0, results[0]);
  op.set_output(1, results[1]);
}

/// Its weights have their channels last too.
void channels_last_convolution(Lowering& op) {
  const Value image = move_channels(op, op.input(0), /*to_front=*/true);
  const Value weights = move_channels(op, op.input(1), /*to_front=*/true);
  const Value sums = op.call("Conv", {image, weights, op.operand(2)}, convolution_attributes(op));
  op.set_output(0, move_channels(op, sums, /*to_front=*/false));
}

/// GroupNorm, and SkipGroupNorm: that adds inputs 3 and 4 first, and gives the sum too.
void activated_group_normalisation(Lowering& op) {
  const int64_t activation = op.node.integer("activation");
  if (activation > 1) fail(ErrorCode::Unsupported, "'activation' {} is not supported", activation);
  const bool is_last = op.node.flag("channels_last", true);
  const auto in_front = [&](const Value& x) { return is_last ? move_channels(op, x, true) : x; };
  const auto as_given = [&](const Value& x) { return is_last ? move_channels(op, x, false) : x; };
  Value sum = in_front(op.input_of_rank(0, 3, true));
  const auto over_pixels = [&](const Value& x) {
    return op.reshape(x, concatenate(x.shape, Extents(sum.rank() - 2, 1)));
  };
  if (const Operand skip = op.operand(3))
    sum = op.call("Add", {sum, skip->rank() == 2 ? over_pixels(*skip) : in_front(*skip)});
  if (op.has_input(4)) sum = op.call("Add", {sum, over_pixels(op.input_of_rank(4, 1))});
  Attributes attributes = op.attributes({"epsilon"});
  attributes["num_groups"] = op.node.integer("groups");
  const Value y = op.call("GroupNormalization", {sum, op.input(1), op.input(2)}, attributes);
  op.set_output(0, as_given(activation == 1 ? op.call("Swish", {y}) : y));
  op.set_output(1, as_given(sum));
}

void bias_split_gelu(Lowering& op) {
  const Value x = plus(op, op.input_of_rank(0, 1, true), 1);
  require(x.shape.back() % 2 == 0, "shape {} does not split into halves", to_string(x.shape));
  const std::vector<Value> halves = op.call_for(2, "Split", {x}, {{"axis", -1}});
  op.set_output(0, op.call("Mul", {halves[0], op.call("Gelu", {halves[1]})}));
}

void bias_add(Lowering& op) { op.set_output(0, plus(op, plus(op, op.input(0), 1), 2)); }

}  // namespace

void add_contributed(Operators& table) {
  const Operator matmul{
      2, {"alpha", "transA", "transB", "transBatchA", "transBatchB"}, fused_matmul};
  const std::vector<AttributeRule> grouped = {required(at_least("groups", 1)),
                                              required(at_least("activation", 0)), "epsilon",
                                              "channels_last"};
  table.insert({
      {"com.microsoft.FusedConv",
       {{2, 4},
        window_attributes({"group", "activation", "activation_params"}),
        fused_convolution}},
      {"com.microsoft.FusedGemm",
       {{2, 3},
        {"alpha", "beta", "transA", "transB", "activation", "activation_alpha", "activation_beta",
         "activation_gamma"},
        fused_gemm}},
      {"com.microsoft.FusedMatMul", matmul},
      {"com.microsoft.TransposeMatMul", matmul},
      {"com.microsoft.Gelu", gelu_with_bias(1, "none")},
      {"com.microsoft.BiasGelu", gelu_with_bias(2, "none")},
      {"com.microsoft.FastGelu", gelu_with_bias({1, 2}, "tanh")},
      {"com.microsoft.QuickGelu", {1, {"alpha"}, quick_gelu}},
      {"com.microsoft.SkipLayerNormalization",
       {{3, 5}, {"epsilon"}, skip_layer_normalisation, {1, 4}}},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       {{3, 4}, {"epsilon"}, skip_rms_normalisation, {1, 4}}},
      {"com.microsoft.EmbedLayerNormalization",
       {{7, 9}, {"epsilon", "mask_index_type"}, embed_and_normalise, {1, 3}}},
      {"com.microsoft.QEmbedLayerNormalization", {18, {"epsilon"}, embed_quantised, {1, 2}}},
      {"com.microsoft.NhwcConv", {{2, 3}, window_attributes({"group"}), channels_last_convolution}},
      {"com.microsoft.GroupNorm", {3, grouped, activated_group_normalisation}},
      {"com.microsoft.SkipGroupNorm", {{4, 5}, grouped, activated_group_normalisation, {1, 2}}},
      {"com.microsoft.BiasSplitGelu", {2, {}, bias_split_gelu}},
      {"com.microsoft.BiasAdd", {3, {}, bias_add}},
      {"SimplifiedLayerNormalization",
       {2, {"axis", "epsilon", "stash_type"}, simplified_layer_normalisation}},
  });
}

}  // namespace ocellus
