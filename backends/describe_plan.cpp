#include "backends/describe_plan.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

std::string kind_of_kernel(const Primitive& primitive) {
  if (primitive.is_special()) return "special";
  if (!primitive.is_map()) return "contract";
  return primitive.value->bound != 0 ? "reduce" : "map";
}

class PlanDescriber {
 public:
  PlanDescriber(const Graph& graph, const Plan& plan) : graph_(graph), plan_(plan) {}

  PlanDescription describe(const std::vector<KernelDescription>& kernels,
                           const Interface& interface) && {
    const Program& program = plan_.program;
    info_.pool_bytes = plan_.pool.bytes();
    info_.peak_live_bytes = plan_.peak_live_bytes;
    for (size_t i = 0; i < interface.inputs.size(); ++i) {
      if (interface.inputs[i] < std::ssize(graph_.inputs))
        name(program.inputs[i], graph_.inputs[interface.inputs[i]].name);
    }
    for (size_t i = 0; interface.is_last && i < graph_.outputs.size(); ++i) {
      const TensorSlot& slot = program.tensors[program.outputs[i]];
      TensorInfo& output = info_.outputs.emplace_back(graph_.outputs[i]);
      std::vector<Dimension> dimensions = to_dimensions(present(slot.shape));
      if (slot.count) dimensions[0].name = "count";
      output.type = slot.type;
      output.shape = dimensions;
      name(program.outputs[i], output.name);
    }
    for (const KernelDescription& kernel : kernels) add_kernel(kernel);
    return std::move(result_);
  }

 private:
  size_t position_of(TensorId id) {
    const auto [entry, is_new] = positions_.try_emplace(id, info_.tensors.size());
    if (!is_new) return entry->second;
    result_.tensors.push_back(id);
    const TensorSlot& slot = plan_.program.tensors[id];
    PlannedTensor& tensor =
        info_.tensors.emplace_back(PlannedTensor{"", slot.type, present(slot.shape)});
    if (slot.role == Role::Intermediate) {
      const auto [buffer, offset] = plan_.pool.placements[id];
      tensor.pool_offset =
          std::reduce(plan_.pool.buffers.begin(), plan_.pool.buffers.begin() + buffer, offset);
    }
    return entry->second;
  }

  void name(TensorId id, const std::string& text) {
    const size_t position = position_of(id);
    info_.tensors[position].name = text;
  }

  void add_kernel(const KernelDescription& description) {
    const Program& program = plan_.program;
    const Primitive& first = program.primitives[description.primitives[0]];
    KernelInfo kernel{.kind = kind_of_kernel(first),
                      .shape = present(program.tensors[first.output].shape),
                      .schedule = description.schedule};
    std::set<int> nodes;
    std::set<size_t> reads;
    std::set<size_t> writes;
    for (const size_t position : description.primitives) {
      const Primitive& primitive = program.primitives[position];
      nodes.insert(primitive.nodes.begin(), primitive.nodes.end());
      kernel.operations += estimate_operations(primitive);
      kernel.bytes += estimate_traffic(program, primitive);
      for (const TensorId id : primitive.reads()) {
        if (program.tensors[id].role != Role::Constant) reads.insert(position_of(id));
      }
      writes.insert(position_of(primitive.output));
    }
    for (const int node : nodes) {
      kernel.nodes.push_back(graph_.nodes[node].label());
      kernel.operators.push_back(graph_.nodes[node].op);
    }
    kernel.reads.assign(reads.begin(), reads.end());
    kernel.writes.assign(writes.begin(), writes.end());
    result_.shapes.push_back(position_of(first.output));
    info_.kernels.push_back(std::move(kernel));
  }

  const Graph& graph_;
  const Plan& plan_;
  std::map<TensorId, size_t> positions_;
  PlanDescription result_;
  PlanInfo& info_ = result_.info;
};

}  // namespace

PlanDescription describe_plan(const Graph& graph, const Plan& plan,
                              const std::vector<KernelDescription>& kernels,
                              const Interface& interface) {
  return PlanDescriber(graph, plan).describe(kernels, interface);
}

}  // namespace ocellus
