// An extent: a whole number that may depend on run-time sizes, such as a frame's height.
//
// It computes like an integer, and knows the value that it has in the run being planned. Whatever
// is decided by that value is recorded as a guard, and a plan serves only the runs that pass its
// guards:
//
//   if (height % 2 == 0) ...           // Guard: the height is even, or that it is odd.
//   const int64_t rows = height.pin(); // Guard: the height is just this.
//
// An extent becomes a plain integer only by a named call: pin(), fixed() or present().
#pragma once

#include <fmt/format.h>

#include <concepts>

#include "graph/primitives/expr_node.h"

namespace ocellus {

class Extent {
 public:
  Extent() = default;
  template <std::integral T>
  Extent(T value) : present_(static_cast<int64_t>(value)) {}
  /// From an index that is a literal, or is computed from run-time sizes alone.
  explicit Extent(const Expr& size);

  /// Guards it to be just what it is now, so the model compiles again for each value.
  int64_t pin() const;
  /// Of an extent that cannot depend on run-time sizes at this point. Checked, and no guard.
  int64_t fixed() const;
  /// Records no guard, so it is for messages and estimates of cost alone.
  int64_t present() const { return present_; }
  bool is_fixed() const { return !size_; }
  /// Whether it is this number in every run.
  bool is(int64_t value) const { return !size_ && present_ == value; }
  /// Empty if it is fixed.
  const Expr& size() const { return size_; }

  /// Op::Add to Op::Rem, Op::Min or Op::Max. Division truncates, as for an integer.
  static Extent compute(Op op, const Extent& a, const Extent& b);
  /// Op::Less, Op::LessEqual or Op::Equal, by the present values.
  static bool compare(Op op, const Extent& a, const Extent& b);

  Extent operator-() const { return compute(Op::Sub, 0, *this); }
  Extent& operator+=(const Extent& other) { return *this = compute(Op::Add, *this, other); }
  Extent& operator-=(const Extent& other) { return *this = compute(Op::Sub, *this, other); }
  Extent& operator*=(const Extent& other) { return *this = compute(Op::Mul, *this, other); }

 private:
  int64_t present_ = 0;
  Expr size_;
};

template <class A, class B>
concept ExtentOperands =
    (std::same_as<A, Extent> && (std::same_as<B, Extent> || std::integral<B>)) ||
    (std::integral<A> && std::same_as<B, Extent>);

/// Rounds towards minus infinity; `b` is positive.
Extent divide_down(const Extent& a, const Extent& b);

#define OCELLUS_ON_EXTENTS(name, result) \
  template <class A, class B>            \
    requires ExtentOperands<A, B>        \
  auto name(const A& a, const B& b) {    \
    return result;                       \
  }
OCELLUS_ON_EXTENTS(operator+, Extent::compute(Op::Add, a, b))
OCELLUS_ON_EXTENTS(operator-, Extent::compute(Op::Sub, a, b))
OCELLUS_ON_EXTENTS(operator*, Extent::compute(Op::Mul, a, b))
OCELLUS_ON_EXTENTS(operator/, Extent::compute(Op::Div, a, b))
OCELLUS_ON_EXTENTS(operator%, Extent::compute(Op::Rem, a, b))
OCELLUS_ON_EXTENTS(min, Extent::compute(Op::Min, a, b))
OCELLUS_ON_EXTENTS(max, Extent::compute(Op::Max, a, b))
OCELLUS_ON_EXTENTS(floor_div, divide_down(a, b))
OCELLUS_ON_EXTENTS(ceil_div, divide_down(a + b - 1, b))
OCELLUS_ON_EXTENTS(round_up, divide_down(a + b - 1, b) * b)
OCELLUS_ON_EXTENTS(operator==, Extent::compare(Op::Equal, a, b))
OCELLUS_ON_EXTENTS(operator!=, !Extent::compare(Op::Equal, a, b))
OCELLUS_ON_EXTENTS(operator<, Extent::compare(Op::Less, a, b))
OCELLUS_ON_EXTENTS(operator<=, Extent::compare(Op::LessEqual, a, b))
OCELLUS_ON_EXTENTS(operator>, Extent::compare(Op::Less, b, a))
OCELLUS_ON_EXTENTS(operator>=, Extent::compare(Op::LessEqual, b, a))
#undef OCELLUS_ON_EXTENTS

// For a choice that is right either way, such as an optimisation. These are true if the relation
// holds for sizes in general, and not merely for the present ones. Only then is a guard recorded.
bool surely_at_most(const Extent& a, const Extent& b);
bool surely_equal(const Extent& a, const Extent& b);

/// The same number as the extent of an axis: a constant times a product of run-time sizes, each at
/// least 1. Equal extents then have one form, so that strides and divisors cancel.
Extent as_dimension(const Extent& extent);
/// Likewise for a count of parts, which must be at least 1. It is taken to equal no other, and so
/// needs no guard: small counts often agree in every sample, and then differ in a real run.
Extent as_own_dimension(const Extent& count);

/// The whole number that `value` gives, which depends on nothing but run-time sizes.
Extent extent_from(const Expr& value);

/// What to schedule for. A run-time size counts as not tiny, since later runs will bring others.
inline int64_t typical(const Extent& extent) {
  return extent.is_fixed() || extent.present() > 16 ? extent.present() : 16;
}

/// A shape that may depend on run-time sizes.
struct Extents : std::vector<Extent> {
  using vector::vector;
  Extents() = default;
  Extents(std::vector<Extent> extents) : vector(std::move(extents)) {}
  Extents(const Shape& shape) : vector(shape.begin(), shape.end()) {}
};

/// Guards each extent to be just what it is now.
Shape pin(const Extents& extents);
/// Of extents that cannot depend on run-time sizes at this point.
Shape fixed(const Extents& extents);
Shape present(const Extents& extents);
bool is_fixed(const Extents& extents);
bool surely_equal(const Extents& a, const Extents& b);
Extents as_dimensions(Extents extents);

// Of a tensor's shape, in which an extent that may be 0 is lowered as at least 1: see
// graph/lower/empty_tensors.h.
Extent exact(const Extent& dimension);
Extents exact(Extents shape);
/// A bool.
Expr has_elements(const Extents& shape);
/// Whether it is 0 in some runs, and not in others.
bool may_be_empty(const Extent& dimension);

Extent element_count(const Extents& extents);
Extents row_major_strides(const Extents& extents);
inline std::string to_string(const Extents& extents) { return to_string(present(extents)); }

}  // namespace ocellus

/// Prints the present value.
template <>
struct fmt::formatter<ocellus::Extent> : fmt::formatter<int64_t> {
  auto format(const ocellus::Extent& extent, fmt::format_context& context) const {
    return fmt::formatter<int64_t>::format(extent.present(), context);
  }
};
