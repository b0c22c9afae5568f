// A transposed convolution interleaves its channels along a row. In an NCHW output neither a vector
// of channels nor a run of pixels is then contiguous, and the planes evict each other from a cache.
//
//   y[n, c, 2h + i, 2w + j] = conv(x)    ->    t[n, 2h + i, 2w + j, c] = conv(x);  y = transpose(t)
#include "graph/planner/stage_stores.h"

#include "graph/primitives/index_math.h"

namespace ocellus {
namespace {

/// More than a first-level cache has ways.
constexpr int64_t kLeastPlanes = 16;
constexpr size_t kPlaneAxis = 1;

bool scatters_over_planes(const Primitive& layer, const TensorSlot& slot) {
  return layer.contraction() != nullptr && slot.role == Role::Output &&
         slot.type == DataType::F32 && !slot.count && slot.shape.size() == 4 &&
         slot.shape[kPlaneAxis].present() >= kLeastPlanes &&
         layer.store[kPlaneAxis]->depends_on(kChannel) &&
         layer.store.back()->depends_on(kChannel) && layer.store.back()->depends_on(kColumn);
}

}  // namespace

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

}  // namespace ocellus
