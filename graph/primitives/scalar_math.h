// What each operation of an expression means, on the host.
#pragma once

#include <array>

#include "graph/primitives/expr.h"

namespace ocellus {

/// A row of values. A `step` of 0 repeats one value along it.
struct Row {
  const Scalar* values = nullptr;
  size_t step = 0;

  Scalar operator[](size_t position) const { return values[position * step]; }
};

/// As cast() defines it.
Scalar convert(Scalar value, DataType from, DataType to);

/// Applies a Select, Cast, ToIndex, FloorDiv, Mod, unary or binary node along a row.
void compute(const ExprNode& node, const std::array<Row, 3>& operands, std::span<Scalar> result);

/// Applies a binary operation to operands of `type`.
void compute_binary(Op op, DataType type, Row a, Row b, std::span<Scalar> result);

}  // namespace ocellus
