// Windows that overlap fold the same rows again and again. So each row's fold is stored:
//
//   y[h, w] = max(max(x[h + i, w + j] for j < 9) for i < 9)
//     ->    t[r, w] = max(x[r, w + j] for j < 9);  y[h, w] = max(t[h + i, w] for i < 9)
//
// A mask or a weight that is the same for a whole row stays outside. Terms keep their order.
#include "graph/planner/split_windows.h"

#include <algorithm>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

// In taps that load a whole vector, fitted to poolings and resizes on a processor with AVX-512.
constexpr double kGatheredTapCost = 3;
constexpr double kRowStoreCost = 4;
constexpr double kRowStageCost = 20000;

constexpr Variables kLoopVariables = ~(bit(kFirstBoundVariable) - 1);

/// An innermost reduction, as `mask ? weight * fold(term) : identity`. Either may be empty.
struct RowFold {
  Expr mask;
  Expr weight;
  Expr term;
};

/// Joins each operand of a tree of `op` to one side, by whether it depends on `loop`.
void sort_operands(const Expr& tree, Op op, int loop, Expr& inside, Expr& outside) {
  if (tree->op == op && tree->depends_on(loop)) {
    for (const Expr& operand : tree->operands) sort_operands(operand, op, loop, inside, outside);
    return;
  }
  Expr& side = tree->depends_on(loop) ? inside : outside;
  side = side ? apply(op, side, tree) : tree;
}

RowFold take_apart(const Expr& reduction) {
  const Expr identity = identity_of(reduction->fold, reduction->type);
  const Expr& body = reduction.operand(0);
  RowFold row;
  if (body->op == Op::Select && body.operand(2) == identity) {
    Expr own_mask;
    sort_operands(body.operand(0), Op::And, reduction->id, own_mask, row.mask);
    row.term = own_mask ? select(own_mask, body.operand(1), identity) : body.operand(1);
  } else if (reduction->fold == Op::Add && body->op == Op::Mul && is_float(body->type) &&
             body->depends_on(reduction->id)) {
    // Only a filter's own weights: the pixel and what has scaled it stay one factor.
    const bool has_pixel_first = body.operand(0)->free == body->free;
    row.term = body.operand(has_pixel_first ? 0 : 1);
    sort_operands(body.operand(has_pixel_first ? 1 : 0), Op::Mul, reduction->id, row.term,
                  row.weight);
  } else {
    row.term = body;
  }
  return row;
}

double count_values(const Expr& root, Variables variables) {
  double count = 1;
  for (const Expr& node : find_all(root, Op::Variable)) {
    if ((variables & bit(node->id)) == 0) continue;
    count *= static_cast<double>(typical(extent_of_variable(node)));
    variables &= ~bit(node->id);
  }
  return count;
}

/// Whether some axis that the taps do not move along is innermost, and fills a vector.
bool loads_vectors(const TensorSlot& source, const Expr& pixel, int tap) {
  constexpr int64_t kLeastLanes = 8;
  for (size_t axis = 0; axis < source.shape.size(); ++axis) {
    if (source.strides[axis].is(1) && typical(source.shape[axis]) >= kLeastLanes)
      return !pixel.operand(axis)->depends_on(tap);
  }
  return false;
}

/// Whether the tensor is written along all of `axis` before `reader` runs. A concat may not be.
bool is_whole_along(const Program& program, const Primitive& reader, TensorId tensor, size_t axis) {
  return std::all_of(&reader, &program.primitives.back() + 1, [&](const Primitive& later) {
    return later.output != tensor || (later.store[axis]->op == Op::Variable &&
                                      surely_equal(extent_of_variable(later.store[axis]),
                                                   program.tensors[tensor].shape[axis]));
  });
}

/// Gives the Map of the rows of `reduction`, and has `map` load those instead.
std::optional<Primitive> store_rows(Program& program, Primitive& map, const Expr& reduction) {
  const Variables outer_loops = reduction->free & kLoopVariables;
  if (outer_loops == 0 || reduction->is_index || reduction.operand(0)->bound != 0 ||
      reduction.operand(1)->varies)
    return std::nullopt;
  const RowFold row = take_apart(reduction);
  const std::vector<Expr> loads = find_all(row.term, Op::Load);
  const auto found = std::ranges::find_if(loads, [&](const Expr& each) {
    return (each->free & outer_loops) != 0 && each->depends_on(reduction->id);
  });
  if (found == loads.end()) return std::nullopt;
  const Expr& pixel = *found;
  const TensorSlot source = program.tensors[pixel->id];
  // A weighted sum of bytes may be rounded to bytes again, where its last place decides a tie.
  if (source.count || (row.weight && is_byte(source.type))) return std::nullopt;
  constexpr TensorId kPlaceholder = -1;
  const Expr placeholder = load(kPlaceholder, pixel->type, {});
  const Expr rest = replace(row.term, pixel, placeholder);

  // The new tensor's axes, in the source's order: each that an outer loop moves along, and each of
  // the Map's own that the row still depends on.
  std::vector<size_t> order;
  Variables needed = rest->free;
  for (size_t axis = 0; axis < source.shape.size(); ++axis) {
    order.push_back(axis);
    const Expr& at = pixel.operand(axis);
    if ((at->free & outer_loops) == 0 || at->depends_on(reduction->id)) needed |= at->free;
  }
  if ((needed & outer_loops) != 0) return std::nullopt;
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t axis) { return source.strides[axis].present(); });
  Extents shape;
  Indices read;
  Bindings renamed;
  const auto add_axis = [&](const Expr& at, const Extent& extent) {
    shape.push_back(extent);
    read.push_back(at);
    return variable(static_cast<int>(shape.size()) - 1, extent);
  };
  const auto add_own_axes = [&](Variables free) {
    for (int id = 0; id < std::ssize(map.extents); ++id) {
      if ((free & bit(id)) != 0 && !renamed.contains(id))
        renamed[id] = add_axis(variable(id, map.extents[id]), map.extents[id]);
    }
  };
  Indices place = pixel->operands;
  for (const size_t axis : order) {
    if ((place[axis]->free & outer_loops) == 0) {
      add_own_axes(place[axis]->free);
      place[axis] = substitute(place[axis], renamed);
    } else if (is_whole_along(program, map, pixel->id, axis)) {
      place[axis] = add_axis(place[axis], source.shape[axis]);
    } else {
      return std::nullopt;
    }
  }
  add_own_axes(needed);

  double rows = 1;
  for (const Extent& extent : shape) rows *= static_cast<double>(typical(extent));
  const double folds = count_values(reduction, reduction->free);
  const double fold_cost = static_cast<double>(typical(Extent(reduction.operand(1)))) *
                           (loads_vectors(source, pixel, reduction->id) ? 1 : kGatheredTapCost);
  if (shape.size() > kMaxRank || rows > kMaxElements ||
      rows * (fold_cost + kRowStoreCost) + folds + kRowStageCost >= folds * fold_cost)
    return std::nullopt;

  const Expr term =
      replace(substitute(rest, renamed), placeholder, load(pixel->id, pixel->type, place));
  Primitive first{.output = program.add_tensor(reduction->type, shape),
                  .extents = shape,
                  .store = variables_for(shape),
                  .value = reduce(reduction->fold, reduction->id, term, reduction.operand(1)),
                  .nodes = map.nodes};
  Expr stored = load(first.output, reduction->type, read);
  if (row.weight) stored = stored * row.weight;
  if (row.mask) stored = select(row.mask, stored, identity_of(reduction->fold, reduction->type));
  map.value = replace(map.value, reduction, stored);
  return first;
}

std::optional<Primitive> store_some_rows(Program& program, Primitive& map) {
  if (!map.is_map() || map.live || map.value->bound == 0) return std::nullopt;
  for (const Expr& reduction : find_all(map.value, Op::Reduce)) {
    if (auto rows = store_rows(program, map, reduction)) return rows;
  }
  return std::nullopt;
}

}  // namespace

void split_windows(Program& program) {
  // After an insertion the same Map comes next, so a window of three axes is split twice.
  for (auto each = program.primitives.begin(); each != program.primitives.end(); ++each) {
    if (auto rows = store_some_rows(program, *each))
      each = program.primitives.insert(each, *std::move(rows));
  }
}

}  // namespace ocellus
