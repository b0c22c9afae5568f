#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// Primitives `first` up to `end` of a program. They need nothing of each other, and may run at the
/// same time.
struct PlannedLaunch {
  size_t first = 0;
  size_t end = 0;

  bool operator==(const PlannedLaunch&) const = default;
};

inline std::vector<PlannedLaunch> one_launch_each(const Program& program) {
  std::vector<PlannedLaunch> launches;
  for (size_t i = 0; i < program.primitives.size(); ++i) launches.push_back({i, i + 1});
  return launches;
}

}  // namespace ocellus
