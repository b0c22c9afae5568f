#pragma once

#include <ocellus/session.h>

#include <list>

#include "backends/backend.h"
#include "graph/lower/lower.h"

namespace ocellus {

/// One stage of a model, compiled. Most models have only one.
struct Stage {
  std::unique_ptr<Executable> executable;  ///< Null if it only asks for an input's values.
  PlanInfo info;
  /// Of a stage that is not the last: its first output goes to the host, the others stay here.
  std::vector<Sink> sinks;
  // What it was lowered for.
  std::vector<Shape> shapes;
  std::vector<Tensor> revealed;
  // As in Lowered.
  std::vector<Handover> handovers;
  bool complete = true;
  std::optional<size_t> wanted_input;
  std::map<size_t, size_t> counts;
};

/// A stage, and what it runs on.
struct Leg {
  std::shared_ptr<Stage> stage;
  std::vector<Feed> feeds;
};

/// The stages of one run that have something to run. All but the last have been run.
using Route = std::vector<Leg>;

/// All their kernels, and the sum of their pools.
PlanInfo describe(const Route& route);

/// A session's stages, by input shapes and by the data revealed before them. The least recently
/// used is dropped first.
class PlanCache {
 public:
  PlanCache(const Graph& graph, Backend& backend, size_t capacity)
      : graph_(graph), backend_(backend), capacity_(std::max<size_t>(capacity, 1)) {}

  std::shared_ptr<Stage> first_stage(const std::vector<Shape>& shapes);
  /// Runs as much as it takes to learn every shape.
  Route find_route(const std::vector<Feed>& inputs);
  /// The stage's plan, made anew: it is not kept, since it may hold a copy of the weights.
  Plan plan_of(const Stage& stage) const;
  void clear() { stages_.clear(); }

 private:
  std::shared_ptr<Stage> find(const std::vector<Shape>& shapes,
                              const std::vector<Tensor>& revealed);
  Stage compile(const std::vector<Shape>& shapes, const std::vector<Tensor>& revealed);
  void trim(size_t stages_in_use);

  const Graph& graph_;
  Backend& backend_;
  size_t capacity_;
  std::list<std::shared_ptr<Stage>> stages_;
};

}  // namespace ocellus
