#include "graph/planner/inspect/index_search.h"

#include <algorithm>
#include <random>

#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

constexpr unsigned kTrials = 16;

/// Trial 0 takes the low end of every range, and trial 1 the high end. The others mix both with
/// values between. One variable has one value in a trial.
int64_t choose_within(Range range, unsigned trial, std::uint64_t subject) {
  if (trial < 2) return trial == 0 ? range.low : range.high;
  std::seed_seq seed{trial, static_cast<unsigned>(subject)};
  std::minstd_rand random(seed);
  switch (random() % 3) {
    case 0: return range.low;
    case 1: return range.high;
    default: return std::min(range.low + static_cast<int64_t>(random() % 64), range.high);
  }
}

Expr at_trial(const Expr& position, unsigned trial) {
  return rewrite(position, [&](const Expr& node) {
    if (node->op == Op::Variable) return index(choose_within(node->range, trial, node->id));
    // These are left only where data decides them.
    if (node->op == Op::ToIndex) return index(choose_within(node->range, trial, node->hash.low));
    if (node->op == Op::Select)
      return node.operand(choose_within({1, 2}, trial, node.operand(0)->hash.low));
    return node;
  });
}

}  // namespace

Expr IndexSearch::at_present_sizes(const Expr& root) {
  if (root->sizes == nullptr) return root;
  if (root->op == Op::Size) return index(Extent(root).present());
  if (root->op == Op::Variable) return variable(root->id, extent_of_variable(root).present());
  if (const auto known = fixed_.find(root); known != fixed_.end()) return known->second;
  const Expr fixed = rebuild(root, at_present_sizes(root->operands));
  return fixed_[root] = fixed;
}

Indices IndexSearch::at_present_sizes(const Indices& roots) {
  Indices result;
  for (const Expr& root : roots) result.push_back(at_present_sizes(root));
  return result;
}

std::optional<Shape> IndexSearch::find_point(const Indices& indices, const Test& test) {
  const Indices fixed = at_present_sizes(indices);
  for (unsigned trial = 0; trial < kTrials; ++trial) {
    Shape point;
    for (const Expr& position : fixed) {
      if (const Expr value = at_trial(position, trial); value->op == Op::Literal)
        point.push_back(value->integer);
    }
    if (point.size() == fixed.size() && test(point)) return point;
  }
  return std::nullopt;
}

std::optional<int64_t> IndexSearch::find_outside(const Expr& position, Range allowed) {
  const auto is_allowed = [&](Range range) {
    return range.low >= allowed.low && range.high <= allowed.high;
  };
  if (is_allowed(at_present_sizes(position)->range)) return std::nullopt;
  const auto earlier = searched_.find(position);
  if (earlier != searched_.end() && is_allowed(earlier->second)) return std::nullopt;
  const std::optional<Shape> point =
      find_point({position}, [&](const Shape& at) { return !is_allowed({at[0], at[0]}); });
  if (point) return point->front();
  searched_[position] = allowed;
  return std::nullopt;
}

}  // namespace ocellus
