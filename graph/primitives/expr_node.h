// What an expression is made of. graph/primitives/expr.h builds them.
#pragma once

#include "graph/base/hash.h"
#include "graph/base/tensors.h"

namespace ocellus {

// clang-format off
enum class Op : std::uint8_t {
  Literal,
  Variable,     // `id`; takes the values of `range`, and stays below `limit` if that is set.
  Size,         // Run-time size number `id`: graph/primitives/sizes.h.
  Load,         // Of tensor `id`, at the operands.
  Accumulator,  // The sum that a Contraction has just computed.
  Reduce,       // Folds operand 0 with `fold`, for variable `id` from 0 up to operand 1.
  Select, Cast,
  // Index arithmetic.
  Sum,          // `integer` + the operands times `coefficients`.
  FloorDiv, Mod,  // Of a non-negative operand, by `integer`. By a run-time size they are Div and Rem.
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
class Sizes;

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
  Expr limit;
  /// Set if it depends on a run-time size, or has a variable whose extent does. Derived, but for a
  /// Size.
  Sizes* sizes = nullptr;

  // Derived.
  bool varies = false;  ///< Within one run: it has a variable, a load or the accumulator.
  Variables free = 0;
  Variables bound = 0;  ///< By any Reduce within.
  Hash hash;

  bool depends_on(int variable) const { return (free & bit(variable)) != 0; }
  /// Whether it is computed from run-time sizes alone.
  bool is_size() const { return sizes != nullptr && !varies; }
  Scalar scalar() const { return is_float(type) ? Scalar{.real = real} : Scalar{integer}; }
};

}  // namespace ocellus
