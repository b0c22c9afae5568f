// Convolutions and matrix products of quantised tensors, with ONNX Runtime's forms of them.
#include "graph/ops/nn/windows.h"
#include "graph/ops/quantised/integer_sums.h"
#include "graph/ops/quantised/rescaling.h"

namespace ocellus {
namespace {

/// The node's input at `position`, whose zero point is another.
CentredValues centre_input(Lowering& op, int position, int zero, int64_t axis) {
  return centre(op, op.input(position), op.operand(zero), axis);
}

Value spread_scale(Lowering& op, const Value& scale, const Value& sums, int64_t axis) {
  return op.call("Cast", {spread_along(op, scale, sums, axis)},
                 {{"to", to_onnx_type(DataType::F32)}});
}

Value scaled(Lowering& op, const Value& sums, const Value& scale, int64_t axis) {
  return scale_sums(op, sums, spread_scale(op, scale, sums, axis));
}

Value plus_whole_bias(Lowering& op, const Value& sums, int bias, int64_t axis) {
  if (!op.has_input(bias)) return sums;
  return add_whole_bias(op, sums, spread_along(op, op.input(bias), sums, axis));
}

void output_quantised(Lowering& op, const Value& real, int scale) {
  op.set_output(0, op.call("QuantizeLinear", {real, op.input(scale), op.operand(scale + 1)},
                           {{"precision", to_onnx_type(DataType::F32)}}));
}

void integer_convolution(Lowering& op) {
  op.set_output(0, sum_products(op, "Conv", centre_input(op, 0, 2, 1), centre_input(op, 1, 3, 0),
                                convolution_attributes(op)));
}

void quantised_convolution(Lowering& op) {
  const Value products = sum_products_exactly(
      op, "Conv", centre_input(op, 0, 2, 1), centre_input(op, 3, 5, 0), convolution_attributes(op));
  const Value sums = plus_whole_bias(op, products, 8, 1);
  output_quantised(op, scaled(op, sums, op.call("Mul", {op.input(1), op.input(4)}), 1), 6);
}

void integer_matmul(Lowering& op) {
  op.set_output(0,
                sum_products(op, "MatMul", centre_input(op, 0, 2, -2), centre_input(op, 1, 3, -1)));
}

/// The axes that may have scales, in the first and the second operand of a matrix product.
constexpr int64_t kRowAxis = -2;
constexpr int64_t kColumnAxis = -1;

Value real_product(Lowering& op, const QuantisedTensor& a, const QuantisedTensor& b) {
  const Value sums = sum_products_exactly(op, "MatMul", centre(op, a.values, a.zero_point, a.axis),
                                          centre(op, b.values, b.zero_point, b.axis));
  const Value scales = op.call(
      "Mul", {spread_scale(op, a.scale, sums, a.axis), spread_scale(op, b.scale, sums, b.axis)});
  return scale_sums(op, sums, scales);
}

void quantised_matmul(Lowering& op) {
  output_quantised(op,
                   real_product(op, {op.input(0), op.input(1), op.operand(2), kRowAxis},
                                {op.input(3), op.input(4), op.operand(5), kColumnAxis}),
                   6);
}

void output_plus_bias(Lowering& op, const Value& product, int bias) {
  op.set_output(0, op.has_input(bias) ? op.call("Add", {product, op.input(bias)}) : product);
}

void matmul_to_float(Lowering& op) {
  output_plus_bias(op,
                   real_product(op, {op.input(0), op.input(2), op.operand(4), kRowAxis},
                                {op.input(1), op.input(3), op.operand(5), kColumnAxis}),
                   6);
}

void dynamic_matmul(Lowering& op) {
  const std::vector<Value> a = op.call_for(3, "DynamicQuantizeLinear", {op.input(0)});
  output_plus_bias(op,
                   real_product(op, {a[0], a[1], a[2], kRowAxis},
                                {op.input(1), op.input(2), op.operand(3), kColumnAxis}),
                   4);
}

void quantised_gemm(Lowering& op) {
  const Value products = sum_products_exactly(
      op, "Gemm", centre_input(op, 0, 2, 0), centre_input(op, 3, 5, op.node.flag("transB") ? 0 : 1),
      op.attributes({"transA", "transB"}));
  const Value sums = plus_whole_bias(op, products, 6, -1);
  const Value alpha = op.constant(make_tensor(DataType::F32, {}, {op.node.real("alpha", 1.0F)}));
  const Value real =
      scaled(op, sums, op.call("Mul", {op.call("Mul", {alpha, op.input(1)}), op.input(4)}), -1);
  if (op.has_input(7)) return output_quantised(op, real, 7);
  op.set_output(0, real);
}

Value dequantised(Lowering& op, int first) {
  return op.call("DequantizeLinear", {op.input(first), op.input(first + 1), op.operand(first + 2)});
}

/// Where `ceil_mode` takes a window past the padding, QLinearAveragePool counts all of it.
Value with_whole_windows(Lowering& op, const Value& x, const Value& means) {
  const std::vector<PaddedWindow> windows =
      make_windows(op.node, slice(x.shape, 2), op.node.integers("kernel_shape"));
  return op.map(means.type, means.shape, [&](const Indices& at) {
    Expr mean = means(at);
    for (size_t axis = 0; axis < windows.size(); ++axis) {
      const PaddedWindow& window = windows[axis];
      const Expr room =
          index(window.input + window.pad + window.pad_end) - at[axis + 2] * window.stride;
      mean = mean * cast(apply(Op::Min, room, index(window.taps)), means.type) /
             static_cast<double>(window.taps);
    }
    return mean;
  });
}

/// `name` between a dequantise of each of its `count` inputs and a quantise.
Operator requantised(const char* name, int count, std::vector<AttributeRule> attributes = {}) {
  return {{3 * count + 1, 3 * count + 2}, std::move(attributes), [=](Lowering& op) {
            std::vector<Operand> inputs;
            for (int i = 0; i < count; ++i) inputs.emplace_back(dequantised(op, 3 * i));
            const bool moves_channels = op.node.flag("channels_last");
            if (moves_channels) inputs[0] = move_channels(op, *inputs[0], /*to_front=*/true);
            Attributes own = op.node.attributes;
            own.erase("channels_last");
            own.erase("opset");
            const auto opset = static_cast<int>(op.node.integer("opset", kDefaultOpset));
            // Whatever the opset.
            if (std::string_view(name) == "Softmax") own.emplace("axis", -1);
            Value real = op.call_for(1, name, inputs, own, opset)[0];
            if (op.node.flag("ceil_mode") && op.node.flag("count_include_pad"))
              real = with_whole_windows(op, *inputs[0], real);
            if (moves_channels) real = move_channels(op, real, /*to_front=*/false);
            op.set_output(
                0, op.call("QuantizeLinear", {real, op.input(3 * count), op.operand(3 * count + 1)},
                           {{"output_dtype", to_onnx_type(op.input(0).type)}}));
          }};
}

void quantised_concat(Lowering& op) {
  std::vector<Operand> parts;
  for (int first = 2; first < op.input_count(); first += 3)
    parts.emplace_back(dequantised(op, first));
  output_quantised(op, op.call("Concat", parts, op.node.attributes), 0);
}

}  // namespace

void add_integer_products(Operators& table) {
  const std::vector<AttributeRule> convolution = window_attributes({at_least("group", 1)});
  table.insert({
      {"ConvInteger", {{2, 4}, convolution, integer_convolution}},
      {"QLinearConv", {{8, 9}, convolution, quantised_convolution}},
      {"MatMulInteger", {{2, 4}, {}, integer_matmul}},
      {"QLinearMatMul", {8, {}, quantised_matmul}},
      {"com.microsoft.MatMulIntegerToFloat", {{4, 7}, {}, matmul_to_float}},
      {"com.microsoft.DynamicQuantizeMatMul", {{3, 5}, {}, dynamic_matmul}},
      {"com.microsoft.QGemm", {{6, 9}, {"alpha", "transA", "transB"}, quantised_gemm}},
      {"com.microsoft.QLinearAdd", requantised("Add", 2)},
      {"com.microsoft.QLinearMul", requantised("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", requantised("Sigmoid", 1)},
      {"com.microsoft.QLinearLeakyRelu", requantised("LeakyRelu", 1, {"alpha"})},
      {"com.microsoft.QLinearSoftmax", requantised("Softmax", 1, {"axis", "opset"})},
      {"com.microsoft.QLinearGlobalAveragePool",
       requantised("GlobalAveragePool", 1, {"channels_last"})},
      {"com.microsoft.QLinearAveragePool",
       requantised("AveragePool", 1,
                   window_attributes({"ceil_mode", "count_include_pad", "channels_last"}))},
      {"com.microsoft.QLinearConcat", {{5, Arity::kAny}, {"axis"}, quantised_concat}},
  });
}

}  // namespace ocellus
