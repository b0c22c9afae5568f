#include "graph/base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "graph/base/tensors.h"

namespace ocellus {
namespace {

/// The quota of the process's control group and of those above it, in cores.
int64_t quota_in_cores() {
  int64_t cores = INT64_MAX;
  // A file that is missing, or that says "max", leaves a number at 0.
  const auto apply_quota = [&](std::istream& quotas, std::istream& periods) {
    int64_t quota = 0;
    int64_t period = 0;
    quotas >> quota;
    periods >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  };
  const std::filesystem::path root = "/sys/fs/cgroup";
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (std::filesystem::path group = line.substr(line.rfind(':') + 1);;
         group = group.parent_path()) {
      std::ifstream both(root / group.relative_path() / "cpu.max");
      apply_quota(both, both);
      std::ifstream quota(root / "cpu" / group.relative_path() / "cpu.cfs_quota_us");
      std::ifstream period(root / "cpu" / group.relative_path() / "cpu.cfs_period_us");
      apply_quota(quota, period);
      if (!group.has_relative_path()) break;
    }
  }
  return cores;
}

}  // namespace

std::int64_t usable_cores() {
  static const int64_t quota = quota_in_cores();
  cpu_set_t allowed;
  // Of the process, since the driver's threads need not share this thread's.
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0) return quota;
  return std::min<int64_t>(quota, CPU_COUNT(&allowed));
}

}  // namespace ocellus
