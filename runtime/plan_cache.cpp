#include "runtime/plan_cache.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/describe_plan.h"

namespace ocellus {

PlanInfo describe(const Route& route) {
  PlanInfo all;
  for (const Leg& leg : route) append_stage(all, leg.stage->info);
  return all;
}

Stage PlanCache::compile(const std::vector<Shape>& shapes, const std::vector<Tensor>& revealed) {
  Lowered lowered = lower(graph_, shapes, revealed);
  Stage stage{.shapes = shapes,
              .revealed = revealed,
              .handovers = lowered.handovers,
              .complete = lowered.complete,
              .wanted_input = lowered.wanted_input,
              .counts = lowered.counts};
  if (lowered.wanted_input) return stage;
  const Plan plan = backend_.plan(std::move(lowered.program));
  stage.executable = backend_.compile(plan);
  stage.info = describe_plan(graph_, plan, *stage.executable, stage.complete);
  stage.sinks.resize(plan.program.outputs.size());
  for (size_t i = 0; !stage.complete && i < stage.sinks.size(); ++i) {
    const TensorSlot& slot = plan.program.tensors[plan.program.outputs[i]];
    if (i > 0) stage.sinks[i] = backend_.allocate_tensor(slot.type, slot.shape);
  }
  return stage;
}

Plan PlanCache::plan_of(const Stage& stage) const {
  return backend_.plan(lower(graph_, stage.shapes, stage.revealed).program);
}

std::shared_ptr<Stage> PlanCache::find(const std::vector<Shape>& shapes,
                                       const std::vector<Tensor>& revealed) {
  const auto found = std::ranges::find_if(stages_, [&](const auto& stage) {
    return stage->shapes == shapes && std::ranges::equal(stage->revealed, revealed, identical);
  });
  if (found != stages_.end()) {
    stages_.splice(stages_.begin(), stages_, found);
  } else {
    stages_.push_front(std::make_shared<Stage>(compile(shapes, revealed)));
  }
  return stages_.front();
}

void PlanCache::trim(size_t stages_in_use) {
  while (stages_.size() >= capacity_ + stages_in_use) stages_.pop_back();
}

std::shared_ptr<Stage> PlanCache::first_stage(const std::vector<Shape>& shapes) {
  std::shared_ptr<Stage> stage = find(shapes, {});
  trim(1);
  return stage;
}

Route PlanCache::find_route(const std::vector<Feed>& inputs) {
  std::vector<Shape> shapes;
  for (const Feed& input : inputs)
    shapes.push_back(std::visit([](const auto& tensor) { return tensor.shape(); }, input));
  Route route;
  std::vector<Tensor> revealed;
  try {
    while (true) {
      Leg& leg = route.emplace_back(Leg{find(shapes, revealed), inputs});
      const Stage& stage = *leg.stage;
      if (stage.wanted_input) {
        const auto* view = std::get_if<TensorView>(&inputs[*stage.wanted_input]);
        if (view == nullptr) {
          fail(ErrorCode::InvalidInput, "input '{}' decides a shape, so it must be on the host",
               graph_.inputs[*stage.wanted_input].name);
        }
        revealed.emplace_back(*view);
        continue;
      }
      for (const auto& [earlier, output] : stage.handovers) {
        if (output == 0) {
          leg.feeds.emplace_back(stage.revealed[earlier]);
        } else {
          leg.feeds.emplace_back(std::get<DeviceTensor>(route[earlier].stage->sinks[output]));
        }
      }
      if (stage.complete) break;
      revealed.push_back(stage.executable->start(leg.feeds, stage.sinks, false)->wait()[0].value());
    }
  } catch (...) {
    trim(route.size() + 1);
    throw;
  }
  trim(route.size());
  std::erase_if(route, [](const Leg& leg) { return !leg.stage->executable; });
  return route;
}

}  // namespace ocellus
