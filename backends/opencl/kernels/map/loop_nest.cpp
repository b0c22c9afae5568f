#include "backends/opencl/kernels/map/loop_nest.h"

#include <algorithm>

#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/reindex.h"

namespace ocellus::opencl {
namespace {

LoopNest rename(const LoopNest& nest, Extents extents, const Bindings& axes) {
  return {std::move(extents), substitute(nest.offset, axes), substitute(nest.value, axes),
          substitute(nest.is_needed, axes)};
}

LoopNest in_memory_order(const LoopNest& nest) {
  std::vector<int> order;
  for (int axis = 0; axis < std::ssize(nest.extents); ++axis) {
    if (!nest.extents[axis].is(1)) order.push_back(axis);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int axis) {
    const auto strided = split_stride(nest.offset, axis);
    return strided ? strided->stride.present() : 1;
  });
  Extents extents;
  Bindings axes;
  for (const int axis : order) {
    axes[axis] = variable(static_cast<int>(extents.size()), nest.extents[axis]);
    extents.push_back(nest.extents[axis]);
  }
  return rename(nest, extents, axes);
}

int64_t count_divisions(const LoopNest& nest) {
  return std::ranges::count_if(nodes_of({nest.offset, nest.value, nest.is_needed}),
                               [](const Expr& node) { return node->varies && divisor_of(node); });
}

/// Makes one axis of `outer` and the next, unless something needs to tell them apart.
std::optional<LoopNest> try_merging(const LoopNest& nest, int outer) {
  const Variables shared = reduction_axes(nest.value) >> static_cast<unsigned>(outer);
  if ((shared & 1U) != ((shared >> 1U) & 1U)) return std::nullopt;
  const Extent inner = nest.extents[outer + 1];
  Extents extents = nest.extents;
  extents[outer] *= inner;
  extents.erase(extents.begin() + outer + 1);
  Indices axes = variables_for(extents);
  axes.insert(axes.begin() + outer + 1, axes[outer] % inner);
  axes[outer] = axes[outer] / inner;
  LoopNest merged = rename(nest, extents, bind_axes(axes));
  if (count_divisions(merged) > count_divisions(nest)) return std::nullopt;
  return merged;
}

LoopNest merge_axes(const LoopNest& nest) {
  LoopNest result = in_memory_order(nest);
  for (int outer = static_cast<int>(result.extents.size()) - 2; outer >= 0; --outer) {
    if (auto merged = try_merging(result, outer)) result = *std::move(merged);
  }
  return result;
}

}  // namespace

LoopNest simplify(const LoopNest& nest, int64_t kept_width) {
  const Refinement split =
      split_divided_axes(nest.extents, {nest.offset, nest.value, nest.is_needed});
  LoopNest result = merge_axes({split.extents, split.roots[0], split.roots[1], split.roots[2]});
  const auto has_vectors = [&](const LoopNest& each) {
    return each.extents.empty() || is_multiple(index(each.extents.back()), kept_width);
  };
  if (has_vectors(result) || nest.value->bound != 0 || !result.extents.back().is_fixed() ||
      result.extents.back() < kept_width)
    return result;
  const LoopNest whole = merge_axes(nest);
  return has_vectors(whole) ? whole : result;
}

}  // namespace ocellus::opencl
