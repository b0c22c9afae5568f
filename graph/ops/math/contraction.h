// Sums of products, in the general form that convolutions and matrix products are lowered through.
#pragma once

#include "graph/ops/lowering.h"

namespace ocellus {

/// A point of a contraction's output or input, or with taps in `position`, of its weights.
struct ProductPoint {
  Expr batch;
  Expr group;
  Expr channel;  ///< Of the output, within its group.
  Expr depth;    ///< The input's channel, within its group.
  Indices position;
};

struct SumOfProducts {
  using Rule = std::function<Expr(const ProductPoint&)>;

  DataType type = DataType::F32;
  Extent batch = 1;
  Extent groups = 1;
  Extent depth = 1;
  Extent channels = 1;
  std::vector<Window> windows;  ///< Any number of spatial axes.
  Rule input;
  Rule weight;
  Extents shape;  ///< Of the result.
  /// Where each sum goes in the result.
  std::function<Indices(const ProductPoint&)> store;
};

/// A Contraction for f16, f32 and i32; a plain reduction for other types.
Value sum_products(Lowering& op, const SumOfProducts& sum);

/// NumPy's matmul of two operands that are given by their shapes and elements.
Value multiply_matrices(Lowering& op, DataType type, Extents a_shape, const ElementRule& a,
                        Extents b_shape, const ElementRule& b);

}  // namespace ocellus
