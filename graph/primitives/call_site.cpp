#include "graph/primitives/call_site.h"

namespace ocellus {

void call_for_each_sample(CustomCall& call, const Program& program, TensorId output) {
  const auto set_step = [&](const CallTensor& tensor, TensorId id) {
    const TensorSlot& slot = program.tensors[id];
    if (slot.sample_depth)
      call.numbers[tensor.step_at()] =
          element_count(Extents(slot.shape.begin() + 1, slot.shape.end()));
  };
  for (const CallTensor& tensor : call.site->inputs) {
    if (tensor.input) set_step(tensor, call.inputs[*tensor.input]);
  }
  for (const CallTensor& tensor : call.site->outputs) set_step(tensor, output);
  call.numbers[kCallSamples] = program.tensors[output].shape[0];
  // A dead row holds anything, and the user's code might take that for an index.
  if (const std::optional<TensorId> count = program.tensors[output].count)
    call.inputs.push_back(*count);
}

}  // namespace ocellus
