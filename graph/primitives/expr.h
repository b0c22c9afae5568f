// Scalar expressions: the body of every primitive.
//
// An expression is an immutable DAG, simplified as it is built. Every operand is always evaluated,
// those of a Select too, so every Load must be in bounds for all values of its variables. That
// lets an expression be hoisted, shared or vectorised without a second look.
#pragma once

#include <concepts>

#include "graph/base/hash.h"
#include "graph/base/tensors.h"

namespace ocellus {

// clang-format off
enum class Op : std::uint8_t {
  Literal,
  Variable,     // `id`; takes the values of `range`.
  Load,         // Of tensor `id`, at the operands.
  Accumulator,  // The sum that a Contract has just computed.
  Reduce,       // Folds operand 0 with `fold`, for variable `id` from 0 up to operand 1.
  Select, Cast,
  // Index arithmetic.
  Sum,          // `integer` + the operands times `coefficients`.
  FloorDiv, Mod,  // Of a non-negative operand, by `integer`.
  ToIndex,      // A whole number of any type, clamped to `range`; NaN gives its low end.
  // Unary. RoundHalf rounds to the nearest f16, and keeps the type.
  Neg, Abs, Not, Floor, Ceil, Rint, RoundHalf, Sqrt, Exp, Expm1, Log, Log1p, Erf,
  Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  // Binary. Integers wrap, Div truncates, and Div and Rem by an integer 0 give 0.
  // Min and Max give operand 0 if either is NaN.
  Add, Sub, Mul, Div, Rem, Pow, Min, Max, And, Or, Xor, ShiftLeft, ShiftRight,
  Less, LessEqual, Equal,
};
// clang-format on

constexpr bool is_comparison(Op op) { return op >= Op::Less; }

/// Both ends are included.
struct Range {
  int64_t low = 0;
  int64_t high = 0;
};

/// One value of an expression: `real` for a float type, else `integer` (a u64 keeps its bits).
union Scalar {
  int64_t integer;
  double real;
};

/// A set of variables, one bit for each.
using Variables = std::uint64_t;
constexpr Variables bit(int variable) { return Variables{1} << static_cast<unsigned>(variable); }
/// Variables below this are a primitive's axes, or the backend's own; a Reduce binds the others.
constexpr int kFirstBoundVariable = 32;
constexpr int kVariableCount = 64;

using TensorId = int;

struct ExprNode;

class Expr {
 public:
  Expr() = default;
  /// Takes `node` as it is, and fills in its derived fields. The functions below simplify.
  explicit Expr(ExprNode node);

  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode& operator*() const { return *node_; }
  explicit operator bool() const { return node_ != nullptr; }
  const Expr& operand(size_t position) const;

  /// Compare structure, not values.
  bool operator==(const Expr& other) const;
  struct Hasher {
    size_t operator()(const Expr& expr) const;
  };

 private:
  std::shared_ptr<const ExprNode> node_;
};

using Indices = std::vector<Expr>;

struct ExprNode {
  Op op = Op::Literal;
  DataType type = DataType::I64;  ///< Never F16: halves are computed as F32.
  /// An index is an integer with a known range, which never wraps.
  bool is_index = false;
  std::vector<Expr> operands;
  int id = 0;
  int64_t integer = 0;
  double real = 0;
  Op fold = Op::Add;
  std::vector<int64_t> coefficients;
  Range range;

  // Derived.
  Variables free = 0;
  Variables bound = 0;  ///< By any Reduce within.
  Hash hash;

  bool depends_on(int variable) const { return (free & bit(variable)) != 0; }
  Scalar scalar() const { return is_float(type) ? Scalar{.real = real} : Scalar{integer}; }
};

/// The type in which elements of `type` are computed.
constexpr DataType value_type(DataType type) {
  return type == DataType::F16 ? DataType::F32 : type;
}

Expr index(int64_t value);
/// A variable that runs from 0 to `extent` - 1.
Expr variable(int id, int64_t extent);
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
Expr to_index(const Expr& x, Range range);
/// `fold` is Add, Mul, Min or Max. `count` is an index, at most the extent of the variable.
Expr reduce(Op fold, int variable, const Expr& body, const Expr& count);
Expr identity_of(Op fold, DataType type);

/// `original`'s operation on other operands, simplified.
Expr rebuild(const Expr& original, std::vector<Expr> operands);

// Arithmetic notation. A C++ number takes the type of the expression beside it.
template <class T>
concept Number = std::is_arithmetic_v<T>;
template <class A, class B>
concept Operands = (std::same_as<A, Expr> && (std::same_as<B, Expr> || Number<B>)) ||
                   (Number<A> && std::same_as<B, Expr>);

template <Number T>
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
OCELLUS_BINARY(operator/, Div, a, b)  // An index rounds down, and needs a literal divisor.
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
inline Expr clamp(const Expr& x, double low, double high) { return min(max(x, low), high); }
/// Whether index `i` is at least 0 and below `extent`.
inline Expr within(const Expr& i, int64_t extent) { return (i >= 0) & (i < extent); }

}  // namespace ocellus
