// Passes for a CPU that give a slow store a Map of its own.
#include "graph/planner/stage_stores.h"

#include "graph/primitives/index_math.h"

namespace ocellus {
namespace {

/// More than a first-level cache has ways.
constexpr int64_t kLeastPlanes = 16;
constexpr size_t kPlaneAxis = 1;
/// Fewer take less time, one by one, than another kernel does.
constexpr int64_t kLeastWideResults = 1024;

bool scatters_over_planes(const Primitive& layer, const TensorSlot& slot) {
  return layer.contraction() != nullptr && slot.role == Role::Output &&
         slot.type == DataType::F32 && !slot.count && slot.shape.size() == 4 &&
         slot.shape[kPlaneAxis].present() >= kLeastPlanes &&
         layer.store[kPlaneAxis]->depends_on(kChannel) &&
         layer.store.back()->depends_on(kChannel) && layer.store.back()->depends_on(kColumn);
}

}  // namespace

// A transposed convolution interleaves its channels along a row. In an NCHW output neither a vector
// of channels nor a run of pixels is then contiguous, and the planes evict each other from a cache.
//
//   y[n, c, 2h + i, 2w + j] = conv(x)    ->    t[n, 2h + i, 2w + j, c] = conv(x);  y = transpose(t)
void stage_scattered_stores(Program& program) {
  const Uses uses(program);
  for (auto each = program.primitives.begin(); each != program.primitives.end(); ++each) {
    const TensorId output = each->output;
    if (!scatters_over_planes(*each, program.tensors[output]) || uses.writers[output].size() != 1)
      continue;
    const Extents shape = program.tensors[output].shape;
    const Indices at = variables_for(shape);
    const auto channels_last = [](const auto& all) {
      return std::vector{all[0], all[2], all[3], all[kPlaneAxis]};
    };
    each->output = program.add_tensor(DataType::F32, channels_last(shape));
    each->store = channels_last(each->store);
    Primitive copy{.output = output,
                   .extents = shape,
                   .store = at,
                   .value = load(each->output, DataType::F32, channels_last(at)),
                   .nodes = each->nodes};
    each = program.primitives.insert(each + 1, std::move(copy));
  }
}

//   y = i64(argmax(x))    ->    t = argmax(x);  y = i64(t)
void stage_wide_stores(Program& program) {
  for (auto each = program.primitives.begin(); each != program.primitives.end(); ++each) {
    const Expr wide = each->value;
    if (!each->is_map() || each->live || wide->op != Op::Cast || wide->type != DataType::I64 ||
        wide->bound == 0 || wide.operand(0)->is_index || wide.operand(0)->type != DataType::I32 ||
        element_count(each->extents).present() < kLeastWideResults)
      continue;
    const Indices at = variables_for(each->extents);
    Primitive narrow{.output = program.add_tensor(DataType::I32, each->extents),
                     .extents = each->extents,
                     .store = at,
                     .value = wide.operand(0),
                     .nodes = each->nodes};
    each->value = cast(load(narrow.output, DataType::I32, at), DataType::I64);
    each = program.primitives.insert(each, std::move(narrow));
  }
}

}  // namespace ocellus
