// A tensor's layout is an order of its axes. Around a Contraction the channels go innermost; any
// other tensor follows the largest one that it is computed from, so that both are walked in step.
#include <algorithm>
#include <numeric>

#include "graph/planner/passes.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Variables, from the one that should step through memory slowest to the fastest.
using Pace = std::vector<int>;

/// How far one step of `variable` from the origin moves `position`.
int64_t step_of(const Expr& position, int variable) {
  const auto at = [&](int64_t steps) {
    return rewrite(position, [&](const Expr& node) {
      if (node->op == Op::ToIndex) return index(node->range.low);
      if (node->op == Op::Size) return index(typical(Extent(node)));
      if (node->op == Op::Min || node->op == Op::Max) return node.operand(0);  // Ignore clamps.
      return node->op == Op::Variable ? index(node->id == variable ? steps : 0) : node;
    });
  };
  return std::abs((at(1) - at(0))->range.high);
}

/// Strides for a tensor that is accessed at `indices`.
Extents strides_for(const Extents& shape, const Indices& indices, const Pace& pace) {
  std::vector<int> speed(shape.size(), -1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (int rank = 0; rank < std::ssize(pace); ++rank) {
      // Of the axes that a variable is split into, its remainder is the fastest.
      if (indices[axis]->depends_on(pace[rank]))
        speed[axis] = 2 * rank + (step_of(indices[axis], pace[rank]) != 0 ? 1 : 0);
    }
  }
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t axis) { return speed[axis]; });
  Extents strides(shape.size());
  Extent stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return strides;
}

Pace pace_of(const Program& program, const Primitive& primitive) {
  Pace pace(primitive.extents.size());
  std::iota(pace.begin(), pace.end(), 0);
  if (!primitive.is_map()) return pace;
  const std::vector<Expr> loads = find_all(primitive.value, Op::Load);
  if (loads.empty()) return pace;
  const Expr largest = std::ranges::max(loads, {}, [&](const Expr& node) {
    return element_count(program.tensors[node->id].shape).present();
  });
  // A variable's pace is that of the innermost axis that it indexes.
  const TensorSlot& source = program.tensors[largest->id];
  Shape steps(pace.size(), INT64_MAX);
  for (const int id : pace) {
    for (size_t axis = 0; axis < source.shape.size(); ++axis) {
      if (!largest.operand(axis)->depends_on(id)) continue;
      const int64_t step = std::max<int64_t>(step_of(largest.operand(axis), id), 1);
      steps[id] = std::min(steps[id], step * source.strides[axis].present());
    }
  }
  std::ranges::stable_sort(pace, std::greater(), [&](int id) { return steps[id]; });
  return pace;
}

/// The strides that suit a Contraction or an Attention which has `tensor` as an operand.
std::optional<Extents> wanted_by(const Primitive& reader, TensorId tensor, const Extents& shape,
                                 const DeviceTraits& device) {
  if (const Attention* attention = reader.attention()) {
    if (const auto loads = loads_of(attention->value, tensor); !loads.empty())
      return strides_for(shape, loads[0]->operands, {kHead, kKey, kValueChannel});
  }
  const Contraction* contraction = reader.contraction();
  if (contraction == nullptr) return std::nullopt;
  if (const auto loads = loads_of(contraction->weight, tensor); !loads.empty()) {
    return strides_for(shape, loads[0]->operands,
                       device.takes_half_vectors()
                           ? Pace{kGroup, kTapRow, kTapColumn, kChannel, kDepth}
                           : Pace{kGroup, kTapRow, kTapColumn, kDepth, kChannel});
  }
  if (const auto loads = loads_of(contraction->input, tensor); !loads.empty()) {
    return strides_for(shape, loads[0]->operands, {kBatch, kRow, kColumn, kGroup, kDepth});
  }
  return std::nullopt;
}

}  // namespace

void choose_layouts(Program& program, const DeviceTraits& device) {
  const Uses uses(program);
  const auto is_special = [&](int user) { return program.primitives[user].is_special(); };
  for (int position = 0; position < std::ssize(program.primitives); ++position) {
    const Primitive& writer = program.primitives[position];
    const TensorId id = writer.output;
    TensorSlot& slot = program.tensors[id];
    if (slot.role != Role::Intermediate || uses.writers[id][0] != position || writer.is_special() ||
        std::ranges::any_of(uses.readers[id], is_special)) {
      continue;
    }
    // A part of a concat that is one element thick says nothing of that axis: ask the thickest.
    const int thickest = std::ranges::max(uses.writers[id], {}, [&](int user) {
      return element_count(program.primitives[user].extents).present();
    });
    const Primitive& guide = program.primitives[thickest];
    slot.strides = strides_for(slot.shape, guide.store, pace_of(program, guide));
    for (const int reader : uses.readers[id]) {
      if (const auto wanted = wanted_by(program.primitives[reader], id, slot.shape, device)) {
        slot.strides = *wanted;
        break;
      }
    }
  }
}

}  // namespace ocellus
