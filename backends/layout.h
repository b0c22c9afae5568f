// Where a plan's tensors lie: as formulas for its class of sizes, and as numbers for one run.
#pragma once

#include <variant>

#include "graph/planner/plan.h"
#include "graph/primitives/formulas.h"

namespace ocellus {

/// An input or an output.
struct Port {
  DataType type = DataType::F32;
  std::vector<Formula> shape;
  bool is_used = true;  ///< Not so an input that no kernel reads.
};

struct PoolTensor {
  Formula bytes = 0;
  // The first and last of the planned launches that use it.
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  /// Every number that may depend on run-time sizes, and the guards that those must pass.
  Formulas formulas;
  bool has_run_time_sizes = false;
  std::vector<Port> ports;  ///< The inputs, then the outputs.
  size_t input_count = 0;
  std::vector<PoolTensor> pool_tensors;
  /// Their placement at the sizes that were planned for. With run-time sizes it has one buffer at
  /// most.
  Pool pool;
};

/// Fills in all but the guards, which a backend adds when it has decided everything. `formulas`
/// writes those of `memory`. Gives the program's tensor for each of the pool's.
std::vector<TensorId> plan_memory(const Plan& plan, MemoryPlan& memory, FormulaWriter& formulas);

/// An input or an output, and its part of the staging buffer, which holds all of a run's.
struct PortPlace {
  DataType type = DataType::F32;
  Shape shape;
  int64_t offset = 0;
  int64_t bytes = 0;  ///< 0 for an input that no kernel reads.
};

struct Layout {
  /// Of the plan's formulas. An f32 is given by its bits, as a kernel takes it.
  std::vector<Scalar> values;
  std::vector<PortPlace> ports;
  int64_t staging_bytes = 0;
  /// Of kPoolAlignment bytes just ahead of the outputs, in which a device may report on the run.
  int64_t status_offset = 0;
  Pool pool;
  int64_t peak_live_bytes = 0;

  int64_t operator[](Formula formula) const { return values[formula].integer; }
  Shape shape(const std::vector<Formula>& formulas) const;
};

/// The layout for these arguments, or else why the plan does not serve them.
std::variant<Layout, std::string> lay_out(const MemoryPlan& plan,
                                          const std::vector<int64_t>& arguments,
                                          int64_t max_buffer_bytes);

}  // namespace ocellus
