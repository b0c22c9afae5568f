#include "backends/layout.h"

#include <algorithm>
#include <bit>

namespace ocellus {

std::vector<TensorId> plan_memory(const Plan& plan, MemoryPlan& memory, FormulaWriter& formulas) {
  const Program& program = plan.program;
  const Uses uses(program);
  memory.has_run_time_sizes = program.sizes != nullptr;
  memory.input_count = program.inputs.size();
  for (const std::vector<TensorId>* list : {&program.inputs, &program.outputs}) {
    for (const TensorId id : *list) {
      const TensorSlot& tensor = program.tensors[id];
      memory.ports.push_back({tensor.type, formulas.add(tensor.shape),
                              tensor.role != Role::Input || !uses.readers[id].empty()});
    }
  }
  memory.pool.buffers = plan.pool.buffers;
  const std::vector<Lifetime> lifetimes = find_lifetimes(program, plan.launches);
  std::vector<TensorId> pooled;
  for (TensorId id = 0; id < std::ssize(lifetimes); ++id) {
    if (lifetimes[id].bytes == 0) continue;
    pooled.push_back(id);
    memory.pool_tensors.push_back(
        {formulas.add(program.tensors[id].bytes()), lifetimes[id].first, lifetimes[id].last});
    memory.pool.placements.push_back(plan.pool.placements[id]);
  }
  return pooled;
}

Shape Layout::shape(const std::vector<Formula>& formulas) const {
  Shape extents;
  for (const Formula formula : formulas) extents.push_back((*this)[formula]);
  return extents;
}

std::variant<Layout, std::string> lay_out(const MemoryPlan& plan,
                                          const std::vector<int64_t>& arguments,
                                          int64_t max_buffer_bytes) {
  Layout layout{.values = plan.formulas.evaluate(arguments), .pool = plan.pool};
  if (const Formulas::Guard* failed = plan.formulas.find_failure(layout.values))
    return failed->text;
  for (size_t i = 0; i < layout.values.size(); ++i) {
    Scalar& value = layout.values[i];
    if (plan.formulas.steps[i].operation->type == DataType::F32)
      value = {std::bit_cast<std::int32_t>(static_cast<float>(value.real))};
  }

  for (const Port& port : plan.ports) {
    if (layout.ports.size() == plan.input_count) {
      layout.staging_bytes = round_up(layout.staging_bytes + kPoolAlignment, 4 * kPoolAlignment);
      layout.status_offset = layout.staging_bytes - kPoolAlignment;
    }
    Shape shape = layout.shape(port.shape);
    const int64_t bytes =
        port.is_used ? element_count(shape) * static_cast<int64_t>(size_of(port.type)) : 0;
    layout.ports.push_back({port.type, std::move(shape), layout.staging_bytes, bytes});
    layout.staging_bytes += round_up(bytes, kPoolAlignment);
  }

  std::vector<Lifetime> lifetimes;
  for (const auto& [bytes, first, last] : plan.pool_tensors)
    lifetimes.push_back({round_up(layout[bytes], kPoolAlignment), first, last});
  layout.peak_live_bytes = peak_live_bytes(lifetimes);
  if (plan.has_run_time_sizes)
    layout.pool = assign_memory(lifetimes, INT64_MAX, /*searches=*/false);
  if (std::ranges::any_of(layout.pool.buffers,
                          [&](int64_t bytes) { return bytes > max_buffer_bytes; }))
    return "its pool is larger than the device allocates at once";
  return layout;
}

}  // namespace ocellus
