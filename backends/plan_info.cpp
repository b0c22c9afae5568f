#include "backends/plan_info.h"

#include <numeric>

namespace ocellus {

SizedInfo describe_for_any_size(const Graph& graph, const Plan& plan, const Interface& interface,
                                const std::vector<KernelDescription>& kernels, MemoryPlan& memory) {
  const PlanDescription described = describe_plan(graph, plan, kernels, interface);
  SizedInfo result{described.info};
  const Program& program = plan.program;
  std::vector<size_t> in_pool = {0};
  for (const Lifetime& lifetime : find_lifetimes(program, plan.launches))
    in_pool.push_back(in_pool.back() + (lifetime.bytes > 0 ? 1 : 0));
  // The backend may have divided the pool.
  result.info.pool_bytes = memory.pool.bytes();
  for (size_t i = 0; i < described.tensors.size(); ++i) {
    const TensorId id = described.tensors[i];
    if (in_pool[id + 1] == in_pool[id]) continue;
    const auto [buffer, offset] = memory.pool.placements[in_pool[id]];
    const auto sizes = memory.pool.buffers.begin();
    result.info.tensors[i].pool_offset = std::reduce(sizes, sizes + buffer, offset);
  }
  if (!memory.has_run_time_sizes) return result;

  FormulaWriter formulas(memory.formulas);
  for (const TensorId id : described.tensors) {
    result.tensors.push_back({formulas.add(program.tensors[id].shape)});
    if (in_pool[id + 1] > in_pool[id]) result.tensors.back().in_pool = in_pool[id];
  }
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Primitive& first = program.primitives[kernels[i].primitives[0]];
    const Extent points = element_count(first.extents);
    const Extent terms = first.contraction() != nullptr ? first.contraction()->depth
                         : first.attention() != nullptr ? first.attention()->keys
                                                        : Extent(1);
    const KernelInfo& kernel = result.info.kernels[i];
    const auto count = static_cast<double>(points.present());
    result.kernels.push_back({described.shapes[i], formulas.add(points), formulas.add(terms),
                              kernel.operations / count / static_cast<double>(terms.present()),
                              kernel.bytes / count});
  }
  return result;
}

PlanInfo SizedInfo::at(const MemoryPlan& plan, const Layout& layout) const {
  PlanInfo result = info;
  if (!plan.has_run_time_sizes) return result;
  result.pool_bytes = layout.pool.bytes();
  result.peak_live_bytes = layout.peak_live_bytes;
  for (size_t i = 0; i < tensors.size(); ++i) {
    result.tensors[i].shape = layout.shape(tensors[i].shape);
    if (const auto place = tensors[i].in_pool)
      result.tensors[i].pool_offset = layout.pool.placements[*place].offset;
  }
  for (size_t i = 0; i < kernels.size(); ++i) {
    const auto points = static_cast<double>(layout[kernels[i].points]);
    result.kernels[i].shape = result.tensors[kernels[i].tensor].shape;
    result.kernels[i].operations =
        kernels[i].operations_in_term * points * static_cast<double>(layout[kernels[i].terms]);
    result.kernels[i].bytes = kernels[i].bytes_in_point * points;
  }
  return result;
}

}  // namespace ocellus
