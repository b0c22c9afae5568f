// The PlanInfo of a plan, for whatever sizes it is run at.
#pragma once

#include "backends/describe_plan.h"
#include "backends/layout.h"

namespace ocellus {

struct SizedInfo {
  struct TensorSizes {
    std::vector<Formula> shape;
    std::optional<size_t> in_pool;  ///< Its position in MemoryPlan::pool_tensors.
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

  /// But for the outputs' extents.
  PlanInfo at(const MemoryPlan& plan, const Layout& layout) const;
};

/// All but the count of launches and the constants' bytes. Adds what it needs to the formulas.
SizedInfo describe_for_any_size(const Graph& graph, const Plan& plan, const Interface& interface,
                                const std::vector<KernelDescription>& kernels, MemoryPlan& memory);

}  // namespace ocellus
