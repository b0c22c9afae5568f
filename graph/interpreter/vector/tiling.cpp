#include "graph/interpreter/vector/tiling.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

// Nanoseconds, fitted roughly to one core with AVX-512.
constexpr double kOperationCall = 3;
constexpr double kOperationLane = 0.03;
constexpr double kAccessCall = 8;
constexpr double kAccessRow = 1.5;
constexpr double kNeighbourLane = 0.05;
constexpr double kPickedLane = 0.15;
constexpr double kTransposedLane = 0.2;
constexpr double kStridedLane = 0.45;
/// Where each lane has a cache line of its own.
constexpr double kDistantLane = 1.2;
constexpr double kFoldedRow = 4;

/// Beside an addition.
double weight_of(const ExprNode& node) {
  if (has_wide_lanes(node) || node.op == Op::Pow) return 60;
  if (node.op >= Op::Sqrt && node.op <= Op::Atanh) return 8;
  return node.op == Op::Div || node.op == Op::FloorDiv || node.op == Op::Mod ? 4 : 1;
}

template <class Action>
void for_each_variable(Variables set, const Action& action) {
  for (; set != 0; set &= set - 1) action(std::countr_zero(set));
}

}  // namespace

std::pair<int64_t, int64_t> Tiling::tile_in(int64_t rows, int64_t columns) const {
  if (rows * columns <= kTileLanes && column != kNoAxis) return {rows, columns};
  const int64_t own =
      std::min(columns, std::max(width, kTileLanes / rows / kLanesInChunk * kLanesInChunk));
  return {std::min(rows, kTileLanes / (column == kNoAxis ? width : own)), own};
}

MappingSurvey::MappingSurvey(const Environment& environment, const Mapping& mapping)
    : environment_(environment), mapping_(mapping) {
  counts_.fill(1);
  Variables axes = 0;
  int64_t stride = 1;
  for (int axis = static_cast<int>(mapping.extents.size()); axis-- > 0;) {
    const Extent& extent = mapping.extents[axis];
    counts_[axis] = std::max<int64_t>(
        mapping.usual_box ? mapping.usual_box->at(axis).count : extent.present(), 1);
    tile_.strides.at(axis) = std::exchange(stride, stride * counts_[axis]);
    if (!extent.is(1)) axes |= bit(axis);
  }
  tile_ = mapping.usual_tile.value_or(tile_);
  store_ = mapping.output == kTile ? tile_address(axes)
                                   : environment.address_of(mapping.output, mapping.store);
  add_access(axes, store_);
  visit(mapping.value);
}

Address MappingSurvey::tile_address(Variables free) const {
  Address address;
  for_each_variable(free,
                    [&](int axis) { address.strides.emplace_back(axis, tile_.strides[axis]); });
  return address;
}

void MappingSurvey::add_access(Variables free, const Address& address) {
  work_.push_back({free, 0, &address});
  for (const auto& [term, coefficient] : address.others) visit(term);
}

void MappingSurvey::visit(const Expr& node) {
  if (!node->varies || !seen_.insert(node).second) return;
  if (node->op == Op::Load) {
    const Address& address = loads_[node] = node->id == kTile
                                                ? tile_address(node->free)
                                                : environment_.address_of(node->id, node->operands);
    for (const auto& [variable, stride] : address.strides)
      contiguous_ |= stride.is(1) ? bit(variable) : 0;
    return add_access(node->free, address);
  }
  for (const Expr& operand : node->operands) {
    visit(operand);
    if (node->op != Op::Reduce && operand->free != 0 && operand->free != node->free &&
        spread_.insert(operand).second)
      work_.push_back({.free = operand->free, .reader = node->free});
  }
  Variables free = node->free;
  if (node->op == Op::Variable) computed_with_ |= free;
  if (node->op == Op::Reduce) {
    constexpr int64_t kUsualCount = 16;  // Of one that data decides.
    const Expr& count = node.operand(1);
    counts_[node->id] = std::max<int64_t>(
        count->varies ? std::min(count->range.high, kUsualCount) : Extent(count).present(), 1);
    reductions_.push_back(node);
    free |= bit(node->id);
  }
  auto same = std::ranges::find_if(work_, [&](const Work& work) {
    return work.address == nullptr && work.reader == 0 && work.free == free;
  });
  (same != work_.end() ? *same : work_.emplace_back(Work{free})).operations += weight_of(*node);
}

bool MappingSurvey::runs_along(const Expr& reduction) const {
  const auto merit = [&](int variable) {
    return std::min(counts_[variable], kTileLanes) * ((contiguous_ & bit(variable)) != 0 ? 8 : 1);
  };
  return std::ranges::none_of(reductions_, [&](const Expr& inner) {
    return (reduction.operand(0)->bound & bit(inner->id)) != 0 &&
           inner->depends_on(reduction->id) && merit(inner->id) >= merit(reduction->id);
  });
}

bool MappingSurvey::folds_in_place(const Expr& reduction) const {
  const auto is_run = [&](const Expr& node) {
    if (node->op != Op::Load || node->id == kTile || !node->depends_on(reduction->id) ||
        environment_.tensor(node->id).type != DataType::F32)
      return false;
    const Address& address = address_of(node);
    return address.others.empty() && address.stride_of(reduction->id) == 1 &&
           std::ranges::all_of(address.strides, [&](const auto& each) {
             return each.first != reduction->id || each.second.is_fixed();
           });
  };
  const Expr& term = reduction.operand(0);
  if (reduction->fold == Op::Mul || reduction.operand(1)->varies) return false;
  return reduction->fold == Op::Add && term->op == Op::Mul
             ? std::ranges::all_of(term->operands, is_run)
             : is_run(term);
}

/// `axes` begin with the innermost. A merged outer axis gets the count 0.
std::vector<std::pair<int, int>> MappingSurvey::merge_axes(const std::vector<int>& axes,
                                                           Counts& counts) const {
  std::vector<std::pair<int, int>> merges;
  for (auto inner = axes.begin(); inner != axes.end(); ++inner) {
    for (auto outer = inner + 1; outer != axes.end(); ++outer) {
      const auto continues = [&](const Work& work) {
        return work.address == nullptr ||
               work.address->stride_of(*outer) == work.address->stride_of(*inner) * counts[*inner];
      };
      if ((computed_with_ & (bit(*inner) | bit(*outer))) != 0 || counts[*inner] <= 1 ||
          counts[*outer] == 0 || !std::ranges::all_of(work_, continues))
        continue;
      merges.emplace_back(*outer, *inner);
      counts[*inner] *= std::exchange(counts[*outer], 0);
    }
  }
  return merges;
}

double MappingSurvey::estimate(const Tiling& tiling, const Counts& counts) const {
  // How many values of each variable a tile has, and which variable a loop has for its columns.
  Counts lanes;
  lanes.fill(1);
  std::tie(lanes[tiling.row], lanes[tiling.column]) =
      tiling.tile_in(counts[tiling.row], counts[tiling.column]);
  std::array<Variables, kVariableCount> around{};
  Variables columns = bit(tiling.column);
  for (auto each = reductions_.rbegin(); each != reductions_.rend(); ++each) {
    const ExprNode& node = **each;
    around[node.id] = node.free;
    for_each_variable(node.free, [&](int outer) { around[node.id] |= around[outer]; });
    if ((node.free & columns) != 0 || !runs_along(*each)) continue;
    columns |= bit(node.id);
    lanes[node.id] =
        std::min(counts[node.id], kTileLanes / (folds_in_place(*each) ? 1 : lanes[tiling.row]));
  }

  double total = 0;
  for (const Work& work : work_) {
    Variables loops = work.free;
    for_each_variable(work.free, [&](int variable) { loops |= around[variable]; });
    double calls = 1;
    for_each_variable(loops, [&](int variable) {
      calls *=
          static_cast<double>(ceil_div(std::max<int64_t>(counts[variable], 1), lanes[variable]));
    });
    if (work.reader != 0) {
      // A value that has only the rows or only the columns is first spread over the tile.
      const auto has_rows = [&](Variables free) { return (free & bit(tiling.row)) != 0; };
      const auto has_columns = [&](Variables free) { return (free & columns) != 0; };
      if (has_rows(work.reader) && has_columns(work.reader) &&
          has_rows(work.free) != has_columns(work.free))
        total += calls * (kAccessCall + static_cast<double>(lanes[tiling.row]) * kAccessRow);
      continue;
    }
    int row = (work.free & bit(tiling.row)) != 0 ? tiling.row : kNoAxis;
    int column = (work.free & columns) != 0 ? std::bit_width(work.free & columns) - 1 : kNoAxis;
    if (column == kNoAxis) std::swap(row, column);
    const auto rows = static_cast<double>(lanes[row]);
    const double all = rows * static_cast<double>(lanes[column]);
    if (work.address == nullptr) {
      total += calls * (std::min(work.operations, 16.0) * kOperationCall +
                        work.operations * all * kOperationLane +
                        (column >= kFirstBoundVariable ? rows * kFoldedRow : 0));
      continue;
    }
    const Address& address = *work.address;
    const auto is_computed = [&](int variable) {
      return std::ranges::any_of(
          address.others, [&](const auto& term) { return term.first->depends_on(variable); });
    };
    const int64_t stride = std::abs(address.stride_of(column));
    const bool is_run = stride == 1 && !is_computed(column);
    const bool is_dense = is_run && address.stride_of(row) == lanes[column] && !is_computed(row);
    const bool is_transposed = address.stride_of(row) == 1 && !is_computed(row) &&
                               !is_computed(column) && std::min(lanes[row], lanes[column]) >= 4;
    double lane = stride < kLanesInChunk ? kStridedLane : kDistantLane;
    // With few rows it still uses only a part of each line.
    if (is_transposed) lane = std::max(kTransposedLane, lane / rows * 2);
    if (address.picks_from_row(bit(column)) && lanes[column] >= kLanesInChunk)
      lane = kPickedLane * (1 + 1 / rows);  // The rows share the work on the offsets.
    if (is_run) lane = kNeighbourLane;
    total += calls * (kAccessCall + (is_dense ? 0 : rows * kAccessRow) + all * lane);
  }
  return total;
}

Tiling MappingSurvey::choose_tiling() const {
  std::vector<int> axes;
  for (int axis = static_cast<int>(mapping_.extents.size()); axis-- > 0;) {
    if (!mapping_.extents[axis].is(1)) axes.push_back(axis);
  }
  // An axis whose place is computed counts as the outermost.
  std::ranges::stable_sort(axes, {}, [&](int axis) {
    return static_cast<std::uint64_t>(std::abs(store_.stride_of(axis)) - 1);
  });
  Counts counts = counts_;
  const std::vector<std::pair<int, int>> merges = merge_axes(axes, counts);
  std::vector<int> candidates;
  double points = 1;
  for (const int axis : axes) {
    if (counts[axis] == 0) continue;
    candidates.push_back(axis);
    if (!mapping_.usual_box) counts[axis] = std::max(counts[axis], typical(mapping_.extents[axis]));
    points *= static_cast<double>(counts[axis]);
  }
  candidates.push_back(kNoAxis);

  Tiling best;
  double least = HUGE_VAL;
  for (const int column : candidates) {
    for (const int row : candidates) {
      if (row == column && row != kNoAxis) continue;
      for (const int64_t width : {kTileLanes, int64_t{128}, int64_t{32}}) {
        if (width < kTileLanes &&
            (row == kNoAxis || (column != kNoAxis && counts[column] <= width)))
          continue;
        const Tiling tiling{row, column, width};
        // Of near equals, the first has the store's order.
        if (const double time = estimate(tiling, counts); time < 0.97 * least) {
          least = time;
          best = tiling;
        }
      }
    }
  }
  best.merges = merges;
  if (!reductions_.empty()) best.independent_axes = reduction_axes(mapping_.value);
  best.nanoseconds_for_point = least / points;
  best.order.assign(axes.rbegin(), axes.rend());
  std::ranges::stable_sort(best.order, {}, [&](int axis) {
    const auto merge = std::ranges::find(merges, axis, &std::pair<int, int>::first);
    const int inner = merge != merges.end() ? merge->second : axis;
    return inner == best.column ? 2 : inner == best.row ? 1 : 0;
  });
  return best;
}

}  // namespace ocellus
