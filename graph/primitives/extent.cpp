#include "graph/primitives/extent.h"

#include <algorithm>
#include <stdexcept>

#include "graph/primitives/sizes.h"

namespace ocellus {
namespace {

Sizes& sizes_of(const Extent& a, const Extent& b) { return *(a.is_fixed() ? b : a).size()->sizes; }

/// No size comes near these bounds, so a comparison is the same, and index arithmetic has room.
Expr comparable(const Extent& x) {
  constexpr int64_t kFar = int64_t{1} << 40;
  return x.is_fixed() ? index(std::clamp(x.present(), -kFar, kFar)) : x.size();
}

int64_t compute_fixed(Op op, int64_t a, int64_t b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return a % b;
    case Op::Min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

Shape integers(const Extents& extents, int64_t (Extent::*integer)() const) {
  Shape shape;
  for (const Extent& extent : extents) shape.push_back((extent.*integer)());
  return shape;
}

}  // namespace

Extent::Extent(const Expr& size) {
  if (size->op == Op::Literal) {
    present_ = size->integer;
  } else {
    present_ = size->sizes->present(size);
    size_ = size;
  }
}

int64_t Extent::pin() const {
  if (size_) size_->sizes->decide(equal(size_, present_));
  return present_;
}

int64_t Extent::fixed() const {
  if (size_) throw std::logic_error("a run-time size reached code that needs a fixed one");
  return present_;
}

Extent Extent::compute(Op op, const Extent& a, const Extent& b) {
  if (a.is_fixed() && b.is_fixed()) return compute_fixed(op, a.present_, b.present_);
  if (op == Op::Min || op == Op::Max) {
    if (surely_at_most(a, b)) return op == Op::Min ? a : b;
    if (surely_at_most(b, a)) return op == Op::Min ? b : a;
  }
  if (op == Op::Div) {
    if (b < 0) return -(a / -b);
    return a < 0 ? -divide_down(-a, b) : divide_down(a, b);
  }
  if (op == Op::Rem) return sizes_of(a, b).settle(index(a - a / b * b));
  return Extent(apply(op, index(a), index(b)));
}

bool Extent::compare(Op op, const Extent& a, const Extent& b) {
  if (!a.is_fixed() || !b.is_fixed())
    return sizes_of(a, b).decide(apply(op, comparable(a), comparable(b)));
  return op == Op::Equal  ? a.present_ == b.present_
         : op == Op::Less ? a.present_ < b.present_
                          : a.present_ <= b.present_;
}

Extent divide_down(const Extent& a, const Extent& b) {
  if (a.is_fixed() && b.is_fixed()) return floor_div(a.present(), b.present());
  return Extent(index(a) / as_dimension(b));
}

bool surely_at_most(const Extent& a, const Extent& b) {
  if (a.is_fixed() && b.is_fixed()) return a.present() <= b.present();
  return sizes_of(a, b).assume(comparable(a) <= comparable(b));
}

bool surely_equal(const Extent& a, const Extent& b) {
  if (a.present() != b.present()) return false;
  return (a.is_fixed() && b.is_fixed()) ||
         sizes_of(a, b).assume(equal(comparable(a), comparable(b)));
}

Extent as_dimension(const Extent& extent) {
  return extent.is_fixed() ? extent : extent.size()->sizes->dimension(extent.size());
}

Extent as_own_dimension(const Extent& count) {
  return count.is_fixed() ? count : count.size()->sizes->own_dimension(count.size());
}

Extent extent_from(const Expr& value) {
  if (value->sizes == nullptr) return cast(value, DataType::I64)->integer;
  return value->sizes->settle(value);
}

Shape pin(const Extents& extents) { return integers(extents, &Extent::pin); }
Shape fixed(const Extents& extents) { return integers(extents, &Extent::fixed); }
Shape present(const Extents& extents) { return integers(extents, &Extent::present); }

bool is_fixed(const Extents& extents) { return std::ranges::all_of(extents, &Extent::is_fixed); }

bool surely_equal(const Extents& a, const Extents& b) {
  return std::ranges::equal(a, b,
                            [](const Extent& x, const Extent& y) { return surely_equal(x, y); });
}

Extents as_dimensions(Extents extents) {
  for (Extent& extent : extents) extent = as_dimension(extent);
  return extents;
}

Extent exact(const Extent& dimension) {
  if (dimension.is_fixed() || !dimension.size()->sizes->has_doubtful()) return dimension;
  return dimension.size()->sizes->exact(dimension.size());
}

Extents exact(Extents shape) {
  for (Extent& extent : shape) extent = exact(extent);
  return shape;
}

Expr has_elements(const Extents& shape) {
  Expr all = boolean(true);
  for (const Extent& extent : shape) {
    all = all & (extent.is_fixed() ? boolean(extent.present() > 0)
                                   : extent.size()->sizes->has_elements(extent.size()));
  }
  return all;
}

bool may_be_empty(const Extent& dimension) { return has_elements({dimension})->op != Op::Literal; }

Extent element_count(const Extents& extents) {
  const int64_t now = element_count(present(extents));
  if (is_fixed(extents)) return now;
  Extent count = 1;
  for (const Extent& extent : extents) count *= as_dimension(extent);
  return count;
}

Extents row_major_strides(const Extents& extents) {
  Extents strides(extents.size(), 1);
  for (size_t axis = extents.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * as_dimension(extents[axis]);
  return strides;
}

}  // namespace ocellus
