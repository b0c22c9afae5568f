#pragma once

#include "backends/opencl/link/compiled_plan.h"
#include "graph/model/digest.h"

namespace ocellus::opencl {

/// Nothing unless it is a constant.
std::optional<int64_t> constant_bytes(const Program& program, const Argument& argument);

/// Gives a CompiledPlan its ports, its pool and its constants, and says where each argument lies.
class Binder {
 public:
  Binder(const Plan& plan, const GraphDigest& digest, CompiledPlan& result,
         FormulaWriter& formulas);

  /// A constant of up to `most_own_bytes` is the plan's own.
  Binding bind(const Argument& argument, int64_t most_own_bytes);

 private:
  TensorId source_for(TensorId constant);

  const Plan& plan_;
  const GraphDigest& digest_;
  CompiledPlan& result_;
  std::map<TensorId, Binding> places_;  ///< Of the ports, and of the tensors in the pool.
  std::map<TensorId, TensorId> sources_;
  std::map<Hash, size_t> constants_;  ///< Their places in their lists.
};

}  // namespace ocellus::opencl
