#include <algorithm>

#include "graph/planner/passes.h"

namespace ocellus {

void take_serial_forms(Program& program) {
  const Uses uses(program);
  // Folding may have dropped what the Maps no longer read.
  const auto is_there = [&](TensorId id) {
    const TensorSlot& slot = program.tensors[id];
    return slot.role == Role::Input || slot.data || !uses.writers[id].empty();
  };
  for (Primitive& primitive : program.primitives) {
    const std::shared_ptr<const Primitive> form = primitive.serial_form;
    if (form && std::ranges::all_of(form->reads(), is_there)) primitive = *form;
  }
  remove_dead_code(program);
}

}  // namespace ocellus
