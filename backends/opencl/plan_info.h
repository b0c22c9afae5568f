// The PlanInfo of a plan, for whatever sizes it is run at.
#pragma once

#include "backends/opencl/execute/layout.h"

namespace ocellus::opencl {

struct SizedInfo {
  struct TensorSizes {
    std::vector<Formula> shape;
    std::optional<size_t> in_pool;  ///< Its position in CompiledPlan::pool_tensors.
  };
  /// The estimates of a kernel are scaled by its points, and its operations also by their terms.
  struct KernelSizes {
    size_t tensor = 0;
    Formula points = 0;
    Formula terms = 0;
    double operations_in_term = 0;
    double bytes_in_point = 0;
  };

  PlanInfo info;  ///< At the sizes that were planned for.
  std::vector<TensorSizes> tensors;
  std::vector<KernelSizes> kernels;

  PlanInfo at(const CompiledPlan& plan, const Layout& layout) const;
};

/// Adds what it needs to the compiled plan's formulas.
SizedInfo describe_for_any_size(const Graph& graph, const Plan& plan, bool is_last,
                                CompiledPlan& compiled);

}  // namespace ocellus::opencl
