// A launch can take longer than a small layer. So one entry point, the persistent kernel, calls the
// functions of many kernels in turn, as its stages.
#pragma once

#include "backends/opencl/link/linkage.h"
#include "backends/opencl/link/persistent_source.h"

namespace ocellus::opencl {

class PersistentKernel {
 public:
  /// Chooses the stages: every kernel on a CPU, and runs of brief ones on a GPU. There are none if
  /// the target's work-groups cannot wait for each other.
  explicit PersistentKernel(Linkage& linkage);

  /// The .cl files that must precede the kernels' functions.
  std::vector<std::string_view> helpers() const;
  /// Whether that kernel's function should be called, and not inlined.
  bool calls(size_t kernel) const;
  bool takes(const PlannedLaunch& planned) const { return is_stage_[planned.first]; }
  /// Makes a stage of each of its kernels.
  void add(const PlannedLaunch& planned);
  /// Writes the entry point, if there are stages.
  void finish();

 private:
  Linkage& linkage_;
  std::vector<bool> is_stage_;  ///< For each kernel.
  bool has_stages_ = false;
  std::vector<StageCase> cases_;
};

}  // namespace ocellus::opencl
