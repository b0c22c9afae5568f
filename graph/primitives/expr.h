// Scalar expressions: the body of every primitive.
//
// An expression is an immutable DAG, simplified as it is built. Every operand is always evaluated,
// those of a Select too, so every Load must be in bounds for all values of its variables. That
// lets an expression be hoisted, shared or vectorised without a second look.
#pragma once

#include <concepts>

#include "graph/primitives/extent.h"

namespace ocellus {

/// The type in which elements of `type` are computed.
constexpr DataType value_type(DataType type) {
  return type == DataType::F16 ? DataType::F32 : type;
}

constexpr bool is_byte(DataType type) { return type == DataType::U8 || type == DataType::I8; }

Expr index(const Extent& value);
/// A variable that runs from 0 to `extent` - 1.
Expr variable(int id, const Extent& extent);
Extent extent_of_variable(const Expr& variable);
Expr literal(DataType type, Scalar value);
Expr number(DataType type, double value);
/// Minus and plus infinity, or the ends of an integer type.
Expr lowest(DataType type);
Expr highest(DataType type);
Expr load(TensorId tensor, DataType type, Indices indices);
Expr accumulator(DataType type = DataType::F32);

Expr apply(Op op, const Expr& x);
Expr apply(Op op, const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& yes, const Expr& no);
/// To an integer, a float truncates and saturates at 32 bits or more; narrower types then wrap.
Expr cast(const Expr& x, DataType type);
/// Of an f32 that is known to be a small whole number: one that was clamped and rounded.
std::optional<Range> whole_range(const Expr& x);
/// Whether the float `x` is known to be a whole number that the narrow integer `type` holds.
bool fits_exactly(const Expr& x, DataType type);
/// Both ends are included.
struct Bounds {
  Extent low;
  Extent high;
};
/// A whole number of any type, clamped. NaN gives the low end.
Expr to_index(const Expr& x, const Bounds& bounds);
/// `fold` is Add, Mul, Min or Max. `count` is an index, at most the extent of the variable.
Expr reduce(Op fold, int variable, const Expr& body, const Expr& count);
Expr identity_of(Op fold, DataType type);

/// `original`'s operation on other operands, simplified.
Expr rebuild(const Expr& original, std::vector<Expr> operands);

// Arithmetic notation. A C++ number, or an Extent, takes the type of the expression beside it.
template <class T>
concept Number = std::is_arithmetic_v<T> || std::same_as<T, Extent>;
template <class A, class B>
concept Operands = (std::same_as<A, Expr> && (std::same_as<B, Expr> || Number<B>)) ||
                   (Number<A> && std::same_as<B, Expr>);

inline Expr like(const Expr& other, const Extent& value) {
  if (other->is_index) return index(value);
  return value.is_fixed() ? number(other->type, static_cast<double>(value.present()))
                          : cast(index(value), other->type);
}
template <class T>
  requires std::is_arithmetic_v<T>
Expr like(const Expr& other, T value) {
  return other->is_index ? index(static_cast<int64_t>(value))
                         : number(other->type, static_cast<double>(value));
}
template <Number T>
Expr apply(Op op, const Expr& a, T b) {
  return apply(op, a, like(a, b));
}
template <Number T>
Expr apply(Op op, T a, const Expr& b) {
  return apply(op, like(b, a), b);
}

#define OCELLUS_BINARY(name, op, first, second) \
  template <class A, class B>                   \
    requires Operands<A, B>                     \
  Expr name(const A& a, const B& b) {           \
    return apply(Op::op, first, second);        \
  }
OCELLUS_BINARY(operator+, Add, a, b)
OCELLUS_BINARY(operator-, Sub, a, b)
OCELLUS_BINARY(operator*, Mul, a, b)
OCELLUS_BINARY(operator/, Div, a, b)  // An index rounds down, and needs an Extent as its divisor.
OCELLUS_BINARY(operator%, Rem, a, b)
OCELLUS_BINARY(operator&, And, a, b)
OCELLUS_BINARY(operator|, Or, a, b)
OCELLUS_BINARY(operator<, Less, a, b)
OCELLUS_BINARY(operator<=, LessEqual, a, b)
OCELLUS_BINARY(operator>, Less, b, a)
OCELLUS_BINARY(operator>=, LessEqual, b, a)
OCELLUS_BINARY(equal, Equal, a, b)
OCELLUS_BINARY(min, Min, a, b)
OCELLUS_BINARY(max, Max, a, b)
#undef OCELLUS_BINARY

inline Expr operator-(const Expr& x) { return apply(Op::Neg, x); }
inline Expr operator~(const Expr& x) { return apply(Op::Not, x); }
inline Expr boolean(bool value) { return number(DataType::Bool, value ? 1 : 0); }
inline Expr is_nan(const Expr& x) { return ~equal(x, x); }
template <Number Low, Number High>
Expr clamp(const Expr& x, const Low& low, const High& high) {
  return min(max(x, low), high);
}
/// Whether index `i` is at least 0 and below `extent`.
inline Expr within(const Expr& i, const Extent& extent) { return (i >= 0) & (i < extent); }

}  // namespace ocellus
