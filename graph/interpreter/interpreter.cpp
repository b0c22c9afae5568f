#include "graph/interpreter/interpreter.h"

#include <algorithm>

#include "graph/interpreter/call_function.h"
#include "graph/primitives/index_math.h"

namespace ocellus {

Tile tile_along(int axis, void* data) {
  Tile tile{data};
  tile.strides[axis] = 1;
  return tile;
}

Domain::Domain(Interpreter& interpreter, const Extents& extents,
               const std::optional<LiveRows>& live)
    : interpreter_(interpreter) {
  for (const Extent& extent : extents) extents_.push_back(interpreter.extent(extent));
  if (!live) return;
  // Dead rows are skipped where they lie at the end of one axis.
  const bool is_quotient = live->row->op == Op::FloorDiv || live->row->op == Op::Div;
  const Expr& axis = is_quotient ? live->row.operand(0) : live->row;
  if (axis->op != Op::Variable) return;
  count_ = live->count;
  live_axis_ = axis->id;
  points_in_row_ = interpreter.extent(divisor_of(live->row).value_or(1));
}

std::optional<Box> Domain::box() const {
  Box box;
  for (size_t axis = 0; axis < extents_.size(); ++axis) box.at(axis).count = *extents_[axis];
  if (count_) {
    const int64_t rows = *reinterpret_cast<const std::int32_t*>(interpreter_.elements(*count_));
    box[live_axis_].count = std::min(box[live_axis_].count, rows * *points_in_row_);
  }
  if (std::ranges::any_of(box, [](const AxisRange& axis) { return axis.count <= 0; })) return {};
  return box;
}

void evaluate_in_parallel(Team& team, const Evaluator& evaluator, const Box& box) {
  const std::span<const int> axes = evaluator.axes_to_divide();
  double time = evaluator.nanoseconds_for_point();
  for (const int axis : axes) time *= static_cast<double>(box[axis].count);
  int64_t wanted = team.tasks_for(time);
  if (wanted == 1) return evaluator.evaluate(0, box);

  // The last axis lies along the vectors, so its parts are whole cache lines.
  const auto unit_of = [&](int axis) -> int64_t { return axis == axes.back() ? 16 : 1; };
  std::array<int64_t, kMaxAxes> parts{};
  const auto divide = [&](Variables chosen, int64_t count) {
    for (const int axis : axes) {
      if ((chosen & bit(axis)) == 0) continue;
      parts[axis] = std::min(ceil_div(box[axis].count, unit_of(axis)), ceil_div(wanted, count));
      count *= parts[axis];
    }
    return count;
  };
  const Variables independent = evaluator.independent_axes();
  if (divide(independent, 1) < wanted) wanted = std::min(wanted, team.members());
  const int64_t tasks = divide(~independent, divide(independent, 1));
  team.run(tasks, [&](int64_t task, int member) {
    Box own = box;
    for (size_t i = axes.size(); i-- > 0; task /= parts[axes[i]]) {
      const int axis = axes[i];
      const auto start_of = [&, unit = unit_of(axis)](int64_t part) {
        return std::min(ceil_div(box[axis].count, unit) * part / parts[axis] * unit,
                        box[axis].count);
      };
      const int64_t part = task % parts[axis];
      own[axis] = {box[axis].first + start_of(part), start_of(part + 1) - start_of(part)};
    }
    evaluator.evaluate(member, own);
  });
}

Step prepare_primitive(Interpreter& interpreter, const Primitive& primitive) {
  if (const auto* level = std::get_if<PyramidLevel>(&primitive.kind))
    return prepare_pyramid_level(interpreter, *level, primitive.output);
  if (const auto* recurrence = std::get_if<Recurrence>(&primitive.kind))
    return prepare_recurrence(interpreter, *recurrence, primitive.output);
  if (const auto* selection = std::get_if<Selection>(&primitive.kind))
    return prepare_selection(interpreter, *selection, primitive.output);
  if (const auto* sort = std::get_if<Sort>(&primitive.kind))
    return prepare_sort(interpreter, *sort, primitive.output);
  if (const CustomCall* call = primitive.custom_call())
    return prepare_custom_call(interpreter, *call, primitive.output);
  if (!primitive.is_map()) return interpreter.prepare_product(primitive);
  return [&interpreter, domain = Domain(interpreter, primitive.extents, primitive.live),
          evaluator = interpreter.prepare(
              {primitive.extents, primitive.value, primitive.output, primitive.store})] {
    if (const std::optional<Box> box = domain.box())
      evaluate_in_parallel(interpreter.team(), *evaluator, *box);
  };
}

}  // namespace ocellus
