#pragma once

#include <ocellus/session.h>

#include <list>

#include "backends/backend.h"
#include "graph/planner/lower.h"

namespace ocellus {

/// One stage of a model, compiled. Most models have only one.
struct Stage {
  std::unique_ptr<Executable> executable;  ///< Null if it only asks for an input's values.
  PlanInfo info;
  // As in Lowered.
  std::vector<Handover> handovers;
  bool complete = true;
  std::optional<size_t> wanted_input;
};

/// The stages that one run went through, and its results.
struct Route {
  std::vector<std::shared_ptr<Stage>> stages;  ///< Only those with something to run.
  std::vector<Tensor> outputs;

  /// All their kernels, and the sum of their pools.
  PlanInfo describe() const;
};

/// A session's stages, by input shapes and by the data revealed before them. The least recently
/// used is dropped first.
class PlanCache {
 public:
  PlanCache(const Graph& graph, Backend& backend, size_t capacity)
      : graph_(graph), backend_(backend), capacity_(std::max<size_t>(capacity, 1)) {}

  std::shared_ptr<Stage> first_stage(const std::vector<Shape>& shapes);
  /// Without `runs_last_stage`, only what it takes to learn the shapes is run.
  Route run(const std::vector<TensorView>& inputs, bool runs_last_stage = true);

 private:
  struct Entry {
    std::vector<Shape> shapes;
    std::vector<Tensor> revealed;
    std::shared_ptr<Stage> stage;
  };

  std::shared_ptr<Stage> find(const std::vector<Shape>& shapes,
                              const std::vector<Tensor>& revealed);
  Stage compile(const std::vector<Shape>& shapes, const std::vector<Tensor>& revealed);
  void trim(size_t stages_in_use);

  const Graph& graph_;
  Backend& backend_;
  size_t capacity_;
  std::list<Entry> entries_;
};

}  // namespace ocellus
