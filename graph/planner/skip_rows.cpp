#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

/// Below this a kernel is done about as soon as it has read the count.
constexpr double kLeastWorkToSkip = 20000;

}  // namespace

void skip_dead_rows(Program& program) {
  std::vector<bool> is_ready(program.tensors.size());
  for (const TensorId id : program.inputs) is_ready[id] = true;
  for (Primitive& primitive : program.primitives) {
    const std::optional<TensorId> count = program.tensors[primitive.output].count;
    if (count && is_ready[*count] && !primitive.is_special() &&
        (!primitive.is_map() || estimate_work(primitive) > kLeastWorkToSkip)) {
      primitive.live = {*count, primitive.store[0]};
    }
    is_ready[primitive.output] = true;
  }
}

}  // namespace ocellus
