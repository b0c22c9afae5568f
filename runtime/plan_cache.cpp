#include "runtime/plan_cache.h"

#include <algorithm>

#include "graph/planner/cost.h"
#include "graph/planner/lower.h"

namespace ocellus {
namespace {

KernelInfo describe_kernel(const Graph& graph, const Program& program, const Primitive& primitive) {
  KernelInfo info{.kind = "special", .shape = program.tensors[primitive.output].shape};
  for (const int node : primitive.nodes) {
    info.nodes.push_back(graph.nodes[node].label());
    info.operators.push_back(graph.nodes[node].op);
  }
  if (const Contract* contract = primitive.contract()) {
    info.kind = "contract";
    info.operations = 2 * static_cast<double>(element_count(primitive.extents)) *
                      static_cast<double>(contract->depth * contract->taps());
  } else if (primitive.is_map()) {
    info.kind = primitive.value->bound != 0 ? "reduce" : "map";
    info.operations = estimate_work(primitive);
  }
  return info;
}

}  // namespace

CompiledPlan PlanCache::compile(const std::vector<Shape>& shapes,
                                const std::vector<Tensor>& revealed) {
  Lowered lowered = lower(graph_, shapes, revealed);
  CompiledPlan result{.complete = lowered.complete, .wanted_input = lowered.wanted_input};
  if (lowered.wanted_input) return result;
  const Plan plan = backend_.plan(std::move(lowered.program));
  result.executable = backend_.compile(plan);

  const Program& program = plan.program;
  result.info.pool_bytes = plan.pool.bytes();
  result.info.peak_live_bytes = plan.peak_live_bytes;
  const std::vector<std::string> schedules = result.executable->schedules();
  for (size_t i = 0; i < schedules.size(); ++i) {
    result.info.kernels.push_back(describe_kernel(graph_, program, program.primitives[i]));
    result.info.kernels.back().schedule = schedules[i];
  }
  for (size_t i = 0; result.complete && i < program.outputs.size(); ++i) {
    TensorInfo& output = result.info.outputs.emplace_back(graph_.outputs[i]);
    output.type = program.tensors[program.outputs[i]].type;
    output.shape = to_dimensions(program.tensors[program.outputs[i]].shape);
  }
  return result;
}

CompiledPlan& PlanCache::find(const std::vector<Shape>& shapes,
                              const std::vector<Tensor>& revealed) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.shapes == shapes && std::ranges::equal(entry.revealed, revealed, identical);
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.push_front({shapes, revealed, compile(shapes, revealed)});
    // The steps that led to this plan stay with it, or every run would plan them again.
    while (entries_.front().plan.complete && entries_.size() > capacity_ + revealed.size())
      entries_.pop_back();
  }
  return entries_.front().plan;
}

CompiledPlan& PlanCache::find_complete(const std::vector<TensorView>& inputs) {
  std::vector<Shape> shapes;
  for (const TensorView& input : inputs) shapes.push_back(input.shape());
  for (std::vector<Tensor> revealed;;) {
    CompiledPlan& plan = find(shapes, revealed);
    if (plan.complete) return plan;
    revealed.push_back(plan.wanted_input ? Tensor(inputs[*plan.wanted_input])
                                         : plan.executable->run(inputs)[0]);
  }
}

}  // namespace ocellus
