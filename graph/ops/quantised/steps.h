// Quantised tensors as the operands of convolutions and matrix products, which sum them in i32.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// A quantised tensor less its zero point.
struct Steps {
  Value values;  ///< i32.
  /// i32, of the values' rank, and broadcast over them. Only an 8-bit tensor has them: with these
  /// added its values fit an i8.
  Operand zeros;
};

/// What a dequantised tensor is the product of. The scales broadcast as the zeros do.
struct Factored {
  Steps steps;
  Value scales;
  bool has_positive_scales = false;  ///< Known to.
  DataType stored_type = DataType::U8;
};

/// One value for all of `x`, one for each index of `axis`, or else values that broadcast. The
/// result has the rank of `x`.
Value spread_along(Lowering& op, const Value& values, const Value& x, int64_t axis);

/// `zero` is spread along `axis`.
Steps count_steps(Lowering& op, const Value& x, const Operand& zero, int64_t axis);

/// The axis of a product's second operand that its results' channels come from.
int channel_axis(const std::string& product, const Value& weights, const Attributes& attributes);

/// `product` is Conv, ConvTranspose, MatMul or Gemm. Its Contracts are told the zero points. The
/// sums are i32, and wrap.
Value sum_steps(Lowering& op, const std::string& product, const Steps& input, const Steps& weights,
                const Attributes& attributes = {});

/// A bias up to this is a whole number as an f32.
constexpr int64_t kLargestWholeBias = int64_t{1} << 24;

/// Likewise, but the sums do not wrap. They are i32 if that surely holds them, even with a bias of
/// kLargestWholeBias, and else i64.
Value sum_steps_exactly(Lowering& op, const std::string& product, const Steps& input,
                        const Steps& weights, const Attributes& attributes = {});

/// Such sums plus an i32 `bias`, which broadcasts. The result is i64 if it might not fit an i32.
Value add_whole_bias(Lowering& op, const Value& sums, const Value& bias);

using Lower = std::function<void(Lowering&)>;

/// Gives operators that are in the table already a form for quantised tensors.
void wrap_operators(Operators& table, Lower (*wrapper)(const Lower&),
                    std::initializer_list<const char*> names);

/// Whether it, or one of its subgraphs, has an operator that can lead to sum_steps().
bool has_integer_layers(const Graph& graph);

}  // namespace ocellus
