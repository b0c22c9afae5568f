// Operators that keep the elements and their order, and change the shape.
#include <algorithm>

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

void output_as(Lowering& op, const Extents& shape) {
  op.set_output(0, op.reshape(op.input(0), shape));
}

Extent count_without_empty_axes(Extents shape) {
  std::erase_if(shape, [](const Extent& extent) { return extent <= 0; });
  return element_count(shape);
}

/// Whether it is empty in this run, and has a row in place of none.
bool is_stand_in(const Value& x) { return exact(x.size()).present() == 0 && x.size() != 0; }

/// Whether a reshape of the row that stands in for none would go wrong. `open` is where `shape`
/// has a -1, if it does.
bool needs_exact_shape(const Value& x, const Extents& shape, int open) {
  if (std::ranges::none_of(x.shape, may_be_empty)) return false;
  if (open < 0) return is_stand_in(x) && x.size() != element_count(shape);
  const Extent rest = element_count(with(shape, open, 1));
  if (is_stand_in(x) && (rest == 0 || x.size() % rest != 0)) return true;
  // Beside an empty axis, -1 takes the axes that are not empty. That agrees if one axis is kept.
  const Extent doubtful = *std::ranges::find_if(x.shape, may_be_empty);
  const bool keeps_axis = std::ranges::count_if(x.shape, may_be_empty) == 1 &&
                          std::ranges::count(shape, doubtful.size(), &Extent::size) == 1;
  return may_be_empty(rest) && !keeps_axis && exact(rest) == 0;
}

/// It gives no output if it must be lowered with the guard that its input is empty.
void reshape(Lowering& op) {
  const Value x = op.input(0);
  const Extents asked =
      op.node.has("shape") ? Extents(op.node.integers("shape")) : op.known_sizes(1);
  Extents shape = asked;
  int open = -1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_kept = axis < x.rank() && may_be_empty(x.shape[axis]) &&
                         surely_equal(shape[axis], exact(x.shape[axis]));
    if (is_kept || (!op.node.flag("allowzero") && shape[axis] == 0))
      shape[axis] = x.shape[x.axis(axis)];
    if (shape[axis] >= 0) continue;
    require(shape[axis] == -1 && open < 0, "{} is not a valid target shape", to_string(asked));
    open = axis;
  }
  if (needs_exact_shape(x, shape, open)) return;
  if (open >= 0) {
    const Extent rest = element_count(with(shape, open, 1));
    require(rest == 0 ? x.size() == 0 : x.size() % rest == 0, "cannot reshape {} to {}",
            to_string(x.shape), to_string(asked));
    // Any extent fits beside an empty axis. LiteRT and ONNX Runtime take what the others leave.
    shape[open] = rest == 0 ? count_without_empty_axes(x.shape) / count_without_empty_axes(shape)
                            : x.size() / rest;
  }
  shape = as_dimensions(shape);
  if (is_stand_in(x) && exact(element_count(shape)).present() != 0) return;
  require(exact(element_count(shape)) == exact(x.size()), "cannot reshape {} to {}",
          to_string(exact(x.shape)), to_string(exact(shape)));
  output_as(op, shape);
}

void flatten_at_axis(Lowering& op) {
  const Value x = op.input(0);
  const int64_t asked = op.node.integer("axis", 1);
  const int axis = asked == x.rank() ? x.rank() : x.axis(asked);
  output_as(op, {element_count(slice(x.shape, 0, axis)), element_count(slice(x.shape, axis))});
}

void squeeze(Lowering& op) {
  const Value x = op.input(0);
  const std::vector<int> axes = normalise_axes(op.integers("axes", 1).value_or(Shape{}), x.rank());
  Extents shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? exact(x.shape[axis]) != 1 : std::ranges::count(axes, axis) == 0) {
      shape.push_back(x.shape[axis]);
    } else {
      require(exact(x.shape[axis]) == 1, "cannot squeeze axis {} of {}", axis,
              to_string(exact(x.shape)));
    }
  }
  output_as(op, shape);
}

void unsqueeze(Lowering& op) {
  Extents shape = op.input(0).shape;
  const Shape asked = op.node.has("axes") ? op.node.integers("axes") : op.known_integers(1);
  std::vector<int> axes = normalise_axes(asked, static_cast<int>(shape.size() + asked.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  output_as(op, shape);
}

}  // namespace

void add_reshapes(Operators& table) {
  table.insert({
      {"Identity", {1, {}, [](Lowering& op) { op.set_output(0, op.input(0)); }}},
      {"Reshape", sized_by({1}, {{1, 2}, {"shape", "allowzero"}, reshape})},
      {"Flatten", {1, {"axis"}, flatten_at_axis}},
      {"Squeeze", sized_by({1}, {{1, 2}, {"axes"}, squeeze})},
      {"Unsqueeze", sized_by({1}, {{1, 2}, {"axes"}, unsqueeze})},
  });
  set_emptiness(table, Emptiness::Kept, {"Reshape", "Squeeze", "Unsqueeze"});
}

}  // namespace ocellus
