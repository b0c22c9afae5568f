// A Reduce across a team of work-items.
#include <algorithm>

#include "backends/opencl/emit/emitter.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// In one pass through local memory, each member reads this many of the others' results.
constexpr int64_t kMembersInPass = 8;

}  // namespace

std::vector<TeamIteration> Team::iterations(const Extent& length, int64_t width) const {
  if (!length.is_fixed() || length % width != 0 || length > kMostTeamIterations * size * width)
    return {};
  const int64_t vectors = (length / width).fixed();
  std::vector<TeamIteration> all;
  for (int64_t first = 0; first < vectors; first += size) {
    const Expr vector = variable(kSeat, size) + first;
    all.push_back({min(vector, vectors - 1) * width + variable(kLane, width), vector < vectors});
  }
  return all;
}

/// One member's part. Where that is a few iterations they are spelled out, so that an element which
/// several reductions and the store need is loaded once.
std::string Emitter::fold_own_share(const Expr& reduction) {
  const Expr& body = reduction.operand(0);
  const Extent count(reduction.operand(1));
  const bool takes_vectors = reduction_width_ > 1 && is_multiple(index(count), reduction_width_) &&
                             can_vectorise({body}, reduction->id);
  const int64_t width = takes_vectors ? reduction_width_ : 1;
  const auto along = [&](const Expr& position) {
    return substitute(body, {{reduction->id, position}});
  };
  const Expr identity = identity_of(reduction->fold, body->type);
  Expr all;
  for (const auto& [position, exists] : team_.iterations(count, width)) {
    // Even the first term is folded: Min and Max would keep a NaN that they started from.
    all = apply(reduction->fold, all ? all : identity, select(exists, along(position), identity));
  }
  std::string partial;
  if (all) {
    partial = takes_vectors ? vector(all) : value(all);
  } else {
    const Extent vectors = count / width;
    partial = fold_range(
        reduction, along(variable(reduction->id, vectors) * width + variable(kLane, width)), "seat",
        value(index(vectors)), team_.size, ceil_div(index(vectors)->range.high, team_.size));
  }
  return fold_lanes(reduction, partial, width);
}

std::string Emitter::reduce_in_team(const Expr& reduction) {
  std::string total = fold_own_share(reduction);
  const int64_t width = width_of(reduction);
  const std::string type = register_type(*reduction, width);
  const auto fold = [&](const std::string& a, const std::string& b) {
    return declare(type, spell_binary(reduction->fold, reduction->type, a, b, width));
  };
  // Each run of `reach` members has its total.
  int64_t reach = 1;
  if (team_.shuffles && reduction->type == DataType::F32) {
    needs_.add_helper("helpers/warps.cl");
    needs_.granule = kWarp;
    for (; reach < team_.size && reach * team_.spacing < kWarp; reach *= 2) {
      // Every lane must make the call, so it cannot stand in an arm of a maximum's `?:`.
      const std::string theirs = declare(
          type,
          fmt::format("{}({}, {})", vector_of("from_lane", width), total, reach * team_.spacing));
      total = fold(total, theirs);
    }
  }
  for (; reach < team_.size; reach *= kMembersInPass) {
    needs_.own_group = true;
    needs_.local_bytes =
        std::max(needs_.local_bytes, needs_.group_size * std::max<int64_t>(8, 4 * width));
    const int64_t count = std::min(kMembersInPass, team_.size / reach);
    const int64_t apart = reach * team_.spacing;
    const std::string slots = fmt::format("((TEAM_MEMORY {}*)scratch)", type);
    source_.line("{}[member] = {};", slots, total);
    source_.line("barrier(CLK_LOCAL_MEM_FENCE);");
    const std::string first = declare("uint", fmt::format("member & ~{}U", (count - 1) * apart));
    for (int64_t other = 0; other < count; ++other) {
      const std::string theirs =
          declare(type, fmt::format("{}[{} + {}]", slots, first, other * apart));
      total = other == 0 ? theirs : fold(total, theirs);
    }
    source_.line("barrier(CLK_LOCAL_MEM_FENCE);");
  }
  return total;
}

}  // namespace ocellus::opencl
