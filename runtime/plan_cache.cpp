#include "runtime/plan_cache.h"

#include <algorithm>

#include "graph/planner/cost.h"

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

PlanInfo Route::describe() const {
  PlanInfo all{.outputs = stages.back()->info.outputs};
  for (const auto& stage : stages) {
    all.kernels.insert(all.kernels.end(), stage->info.kernels.begin(), stage->info.kernels.end());
    all.pool_bytes += stage->info.pool_bytes;
    all.peak_live_bytes += stage->info.peak_live_bytes;
  }
  return all;
}

Stage PlanCache::compile(const std::vector<Shape>& shapes, const std::vector<Tensor>& revealed) {
  Lowered lowered = lower(graph_, shapes, revealed);
  Stage result{.handovers = lowered.handovers,
               .complete = lowered.complete,
               .wanted_input = lowered.wanted_input};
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

std::shared_ptr<Stage> PlanCache::find(const std::vector<Shape>& shapes,
                                       const std::vector<Tensor>& revealed) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.shapes == shapes && std::ranges::equal(entry.revealed, revealed, identical);
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    entries_.push_front({shapes, revealed, std::make_shared<Stage>(compile(shapes, revealed))});
  }
  return entries_.front().stage;
}

void PlanCache::trim(size_t stages_in_use) {
  while (entries_.size() >= capacity_ + stages_in_use) entries_.pop_back();
}

std::shared_ptr<Stage> PlanCache::first_stage(const std::vector<Shape>& shapes) {
  std::shared_ptr<Stage> stage = find(shapes, {});
  trim(1);
  return stage;
}

Route PlanCache::run(const std::vector<TensorView>& inputs, bool runs_last_stage) {
  std::vector<Shape> shapes;
  for (const TensorView& input : inputs) shapes.push_back(input.shape());
  Route route;
  for (std::vector<Tensor> revealed;; revealed.push_back(route.outputs[0])) {
    const Stage& stage = *route.stages.emplace_back(find(shapes, revealed));
    if (stage.wanted_input) {
      route.outputs = {Tensor(inputs[*stage.wanted_input])};
      continue;
    }
    if (stage.complete && !runs_last_stage) break;
    std::vector<HeldOutput> held;
    for (const auto& [earlier, output] : stage.handovers)
      held.push_back({route.stages[earlier]->executable.get(), output});
    route.outputs = stage.executable->run(inputs, held, stage.complete ? graph_.outputs.size() : 1);
    if (stage.complete) break;
  }
  trim(route.stages.size());
  std::erase_if(route.stages, [](const auto& stage) { return !stage->executable; });
  return route;
}

}  // namespace ocellus
