// Ordinary launches. Each runs one kernel, or several that are independent, side by side.
#pragma once

#include <map>

#include "backends/opencl/link/linkage.h"

namespace ocellus::opencl {

class EntryPoints {
 public:
  explicit EntryPoints(Linkage& linkage) : linkage_(linkage) {}

  /// It takes several launches if its kernels need work-groups that do not go together.
  void add(const PlannedLaunch& planned);

 private:
  Linkage& linkage_;
  std::map<std::string, std::string> names_;  ///< Of the distinct entry points, by their text.
};

}  // namespace ocellus::opencl
