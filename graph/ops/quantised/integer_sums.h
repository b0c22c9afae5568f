// Quantised tensors as the operands of convolutions and matrix products, which sum them in i32.
#pragma once

#include "graph/ops/quantised/types.h"

namespace ocellus {

/// Quantised values less their zero point.
struct CentredValues {
  Value values;  ///< i32.
  DataType stored_type = DataType::U8;
  /// i32, of the values' rank, and broadcast over them. Only an 8-bit tensor has them: with these
  /// added its values fit an i8.
  Operand zeros;
};

/// One value for all of `x`, one for each index of `axis`, or else values that broadcast. The
/// result has the rank of `x`.
Value spread_along(Lowering& op, const Value& values, const Value& x, int64_t axis);

/// `zero` is spread along `axis`.
CentredValues centre(Lowering& op, const Value& x, const Operand& zero, int64_t axis);
/// Of a type that has a tensor(), after its movements.
CentredValues centre(Lowering& op, const Quantisation& type);

/// The axis of a product's second operand, of this rank, that its results' channels come from.
int channel_axis(const std::string& product, int rank, const Attributes& attributes);

/// `product` is Conv, ConvTranspose, MatMul or Gemm. Its Contractions are told the operands' types.
/// The sums are i32, and wrap.
Value sum_products(Lowering& op, const std::string& product, const CentredValues& input,
                   const CentredValues& weights, const Attributes& attributes = {});

/// A bias up to this is a whole number as an f32.
constexpr int64_t kLargestWholeBias = int64_t{1} << 24;

/// Likewise, but the sums do not wrap. They are i32 if that surely holds them, even with a bias of
/// kLargestWholeBias, and else i64.
Value sum_products_exactly(Lowering& op, const std::string& product, const CentredValues& input,
                           const CentredValues& weights, const Attributes& attributes = {});

/// Such sums plus an i32 `bias`, which broadcasts. The result is i64 if it might not fit an i32.
Value add_whole_bias(Lowering& op, const Value& sums, const Value& bias);

/// Whether it, or one of its subgraphs, has an operator that can lead to sum_products().
bool has_integer_layers(const Graph& graph);

}  // namespace ocellus
