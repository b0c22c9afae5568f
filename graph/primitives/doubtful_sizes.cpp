// The part of Sizes that deals with extents that may be 0: see graph/lower/empty_tensors.h.
#include <algorithm>
#include <utility>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"
#include "graph/primitives/sizes.h"

namespace ocellus {

Indices Sizes::allow_doubtful(bool allows) {
  allows_doubtful_ = allows;
  return std::exchange(new_doubtful_, {});
}

Indices Sizes::doubtful_in(const Extents& shape) const {
  Indices roots;
  for (const Extent& extent : shape) {
    if (!extent.is_fixed() && has_doubtful_) roots.push_back(extent.size());
  }
  Indices found = nodes_of(roots);
  std::erase_if(found,
                [&](const Expr& node) { return node->op != Op::Size || !is_doubtful(node->id); });
  return found;
}

bool Sizes::is_defined_from(const Extents& shape, const Expr& size) const {
  return std::ranges::any_of(shape, [&](const Extent& extent) {
    return !extent.is_fixed() &&
           std::ranges::any_of(find_all(extent.size(), Op::Size), [&](const Expr& own) {
             return definition(own->id) && mentioned_in(definition(own->id)).contains(size->id);
           });
  });
}

Expr Sizes::has_elements(const Expr& dimension) const {
  Expr all = boolean(true);
  if (!has_doubtful_) return all;
  for (const Expr& size : find_all(dimension, Op::Size)) {
    if (const Expr& own = sizes_[size->id].exact) all = all & (own >= 1);
  }
  return all;
}

Extent Sizes::exact(const Expr& dimension) const {
  const auto known = exact_.find(dimension);
  return known != exact_.end() ? known->second : exact_[dimension] = find_exact(dimension);
}

Extent Sizes::find_exact(const Expr& dimension) const {
  const Expr is_filled = has_elements(dimension);
  if (is_filled->op == Op::Literal) return is_filled->integer != 0 ? Extent(dimension) : Extent(0);
  if (dimension->op == Op::Size) return Extent(sizes_[dimension->id].exact);
  const Expr value = rewrite(dimension, [&](const Expr& node) {
    return node->op == Op::Size && is_doubtful(node->id) ? sizes_[node->id].plain : node;
  });
  return Extent(select(is_filled, value, index(0)));
}

void Sizes::settle_emptiness(const Expr& size) {
  if (!is_doubtful(size->id)) return;
  const Expr own = sizes_[size->id].exact;
  const bool is_empty = present(own) == 0;
  guard(is_empty ? equal(own, 0) : own >= 1, /*is_lower_bound=*/true);
  sizes_[size->id].exact = is_empty ? index(0) : Expr();
  exact_.clear();
}

bool Sizes::may_be_zero(const Expr& size) const {
  const Mask positive = holds(cast(size, DataType::I64) >= 1);
  return present(size) >= 0 && (alive_ & positive).any() && (alive_ & ~positive).any() &&
         doubtful_in({Extent(size)}).empty();
}

Extent Sizes::doubtful_dimension(const Expr& size) {
  const Samples samples = evaluate(size);
  Expr product = find_product(samples, alive_ & holds(size >= 1), [](int) { return true; });
  // A negative sample is no real run, and a product need not agree with it.
  if (!product || !assume(equal(index(ocellus::exact(Extent(product))), size) | (size < 0)) ||
      product->op == Op::Literal) {
    const Expr least_one = apply(Op::Max, size, index(1));
    const Expr plain = add(least_one, evaluate(least_one));
    sizes_.back().is_used = false;
    product = add(least_one, evaluate(least_one));
    sizes_.back().plain = plain;
    sizes_.back().exact = size;
    has_doubtful_ = true;
  }
  guard((size >= 0) & (cast(size, DataType::I64) <= kMaxElements));
  return Extent(product);
}

}  // namespace ocellus
