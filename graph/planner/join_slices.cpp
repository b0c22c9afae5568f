// Two slices of one tensor that a concat puts side by side become one Map.
//
//   y[0:4] = x[0:4];  y[4:8] = x[4:8]    ->    y[0:8] = x[0:8]
//   y[0:5] = x[3:8];  y[5:8] = x[0:3]    ->    y[i] = x[(i + 3) % 8]
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// A Map that copies a box from one place to another.
struct BoxCopy {
  TensorId source = 0;
  Shape from;
  Shape to;
};

/// Where `indices` start, if each is its own axis's variable plus a constant.
std::optional<Shape> origin_of(const Indices& indices, const Extents& extents) {
  if (indices.size() != extents.size()) return std::nullopt;
  const Indices axes = variables_for(extents);
  Shape origin;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Expr start = indices[axis] - axes[axis];
    if (start->op != Op::Literal) return std::nullopt;
    origin.push_back(start->integer);
  }
  return origin;
}

/// If `map` copies a slice whole, the copy from what that is a slice of.
std::optional<BoxCopy> as_copy_of_slice(const Program& program, const Uses& uses,
                                        const Primitive& map) {
  if (!map.is_map() || map.value->op != Op::Load || uses.writers[map.value->id].size() != 1)
    return std::nullopt;
  const Primitive& slice = program.primitives[uses.writers[map.value->id][0]];
  if (!slice.is_map() || slice.value->op != Op::Load ||
      slice.store != variables_for(slice.extents) ||
      program.tensors[slice.output].type != program.tensors[slice.value->id].type ||
      program.tensors[slice.output].count || program.tensors[map.output].count)
    return std::nullopt;
  const auto from =
      origin_of(substitute(slice.value->operands, bind_axes(map.value->operands)), map.extents);
  const auto to = origin_of(map.store, map.extents);
  return from && to ? std::optional(BoxCopy{slice.value->id, *from, *to}) : std::nullopt;
}

/// Makes `first` do the work of `second` too, if that goes on where it ends.
bool join(const Program& program, Primitive& first, const BoxCopy& own, const Primitive& second,
          const BoxCopy& next) {
  if (first.output != second.output || own.source != next.source) return false;
  const size_t axis = std::ranges::mismatch(own.to, next.to).in1 - own.to.begin();
  if (axis == own.to.size() || !first.extents[axis].is_fixed() || !second.extents[axis].is_fixed())
    return false;
  for (size_t other = 0; other < own.to.size(); ++other) {
    if (other != axis && (own.from[other] != next.from[other] || own.to[other] != next.to[other] ||
                          !surely_equal(first.extents[other], second.extents[other])))
      return false;
  }
  const int64_t length = first.extents[axis].fixed();
  const int64_t together = length + second.extents[axis].present();
  const bool is_in_order = next.from[axis] == own.from[axis] + length;
  const bool is_rolled = next.from[axis] == 0 && own.from[axis] + length == together;
  if (next.to[axis] != own.to[axis] + length || (!is_in_order && !is_rolled)) return false;

  first.extents[axis] = together;
  Indices read = variables_for(first.extents);
  for (size_t i = 0; i < read.size(); ++i) {
    first.store[i] = read[i] + own.to[i];
    read[i] = read[i] + own.from[i];
  }
  if (is_rolled) read[axis] = read[axis] % together;
  first.value = load(own.source, value_type(program.tensors[own.source].type), read);
  first.absorb_nodes(second);
  return true;
}

}  // namespace

void join_slices(Program& program) {
  const Uses uses(program);
  std::vector<Primitive> all;
  std::optional<BoxCopy> last;
  for (const Primitive& primitive : program.primitives) {
    const std::optional<BoxCopy> copy = as_copy_of_slice(program, uses, primitive);
    if (last && copy && join(program, all.back(), *last, primitive, *copy)) {
      for (const Primitive* part : {&primitive, &primitive - 1}) {
        all.back().absorb_nodes(program.primitives[uses.writers[part->value->id][0]]);
      }
      // Nothing can follow on a roll.
      if (!origin_of(all.back().value->operands, all.back().extents)) last.reset();
      continue;
    }
    all.push_back(primitive);
    last = copy;
  }
  program.primitives = std::move(all);
  remove_dead_code(program);
}

}  // namespace ocellus
