//   max(x[clamp(i + tap - 1, 0, 99)] for tap < 3)    ->    max(x[i + tap - 1] for tap < 3)
//                                                          if 1 <= i and i + lanes <= 99
#include "backends/opencl/kernels/map/interior.h"

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// The most that `position` is for any lane and any tap, if it is linear in those and has no other
/// variable.
std::optional<Expr> most_of(const Expr& position, int axis, int64_t lanes) {
  Expr most = position;
  for (const Expr& each : find_all(position, Op::Variable)) {
    const auto strided = split_stride(most, each->id);
    if (!strided || !strided->stride.is_fixed()) return std::nullopt;
    const bool is_tap = each->id >= kFirstBoundVariable;
    if (!is_tap && each->id != axis) return std::nullopt;
    const int64_t stride = strided->stride.fixed();
    const Expr last = is_tap ? index(extent_of_variable(each) - 1) : index(lanes - 1);
    most = (is_tap ? strided->rest : most) + (stride > 0 ? last * stride : index(0));
  }
  return most;
}

}  // namespace

std::optional<Interior> find_interior(const Expr& value, int axis, const Extent& extent,
                                      int64_t lanes) {
  const Bindings middle = {{axis, index(std::max<int64_t>(extent.present() - lanes, 0) / 2)}};
  Expr holds = boolean(true);
  bool has_edges = false;
  // Whether that is so in the middle of the axis. It then becomes a part of the condition.
  const auto assume_at_most = [&](const Expr& a, const Expr& b) {
    const std::optional<Expr> excess = most_of(a - b, axis, lanes);
    if (!excess || Extent(substitute(*excess, middle)).present() > 0) return false;
    holds = holds & (*excess <= 0);
    return has_edges = true;
  };
  const Expr plain = rewrite(value, [&](const Expr& node) {
    const bool is_clamp = node->op == Op::Min || node->op == Op::Max;
    const bool is_mask = node->op == Op::Less || node->op == Op::LessEqual;
    if ((!is_clamp && !is_mask) || !node.operand(0)->is_index || !node->depends_on(axis) ||
        !find_all(node, Op::ToIndex).empty())
      return node;
    const Expr& a = node.operand(0);
    const Expr& b = node.operand(1);
    if (is_clamp) {
      if (assume_at_most(a, b)) return node->op == Op::Min ? a : b;
      if (assume_at_most(b, a)) return node->op == Op::Min ? b : a;
      return node;
    }
    const Expr least_b = a + (node->op == Op::Less ? 1 : 0);
    if (assume_at_most(least_b, b)) return boolean(true);
    return assume_at_most(b + 1, least_b) ? boolean(false) : node;
  });
  return has_edges ? std::optional(Interior{plain, holds}) : std::nullopt;
}

}  // namespace ocellus::opencl
