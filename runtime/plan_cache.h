#pragma once

#include <ocellus/session.h>

#include <list>

#include "backends/backend.h"
#include "graph/graph.h"

namespace ocellus {

struct CompiledPlan {
  /// Null if the plan stops at an input's values, with nothing to run.
  std::unique_ptr<Executable> executable;
  PlanInfo info;
  bool complete = true;  ///< As in Lowered.
  std::optional<size_t> wanted_input;
};

/// A session's plans, by input shapes and by the values that decided other shapes. The least
/// recently used is dropped first.
class PlanCache {
 public:
  PlanCache(const Graph& graph, Backend& backend, size_t capacity)
      : graph_(graph), backend_(backend), capacity_(std::max<size_t>(capacity, 1)) {}

  /// The first plan for these shapes, which may be incomplete. Valid until the next call.
  CompiledPlan& find(const std::vector<Shape>& shapes, const std::vector<Tensor>& revealed = {});
  /// The complete plan for these inputs. Runs whatever it takes to learn its shapes.
  CompiledPlan& find_complete(const std::vector<TensorView>& inputs);

 private:
  struct Entry {
    std::vector<Shape> shapes;
    std::vector<Tensor> revealed;
    CompiledPlan plan;
  };

  CompiledPlan compile(const std::vector<Shape>& shapes, const std::vector<Tensor>& revealed);

  const Graph& graph_;
  Backend& backend_;
  size_t capacity_;
  std::list<Entry> entries_;
};

}  // namespace ocellus
