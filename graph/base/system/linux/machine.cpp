#include "graph/base/system/machine.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "graph/base/tensors.h"

namespace ocellus {
namespace {

/// The process's control groups and those above them, as paths below a hierarchy's root.
std::vector<std::filesystem::path> control_groups() {
  std::vector<std::filesystem::path> all;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (std::filesystem::path group = line.substr(line.rfind(':') + 1);;
         group = group.parent_path()) {
      if (std::ranges::count(all, group.relative_path()) == 0) all.push_back(group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return all;
}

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
  for (const std::filesystem::path& group : control_groups()) {
    std::ifstream both(root / group / "cpu.max");
    apply_quota(both, both);
    std::ifstream quota(root / "cpu" / group / "cpu.cfs_quota_us");
    std::ifstream period(root / "cpu" / group / "cpu.cfs_period_us");
    apply_quota(quota, period);
  }
  return cores;
}

/// The number after the word `label`, or the file's first if that is empty. 0 if there is none.
int64_t number_in_file(const std::filesystem::path& path, std::string_view label = {}) {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) {
  }
  int64_t number = 0;
  file >> number;
  return number;
}

}  // namespace

std::int64_t usable_cores() {
  static const int64_t quota = quota_in_cores();
  cpu_set_t allowed;
  // Of the process, since the driver's threads need not share this thread's.
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0) return quota;
  return std::min<int64_t>(quota, CPU_COUNT(&allowed));
}

std::int64_t free_memory_bytes() {
  const int64_t available = number_in_file("/proc/meminfo", "MemAvailable:") << 10;
  int64_t bytes = available > 0 ? available : INT64_MAX;
  // A group's cached files give way, so only its other memory counts as used.
  const auto apply_limit = [&](const std::filesystem::path& file, std::string_view used) {
    const int64_t limit = number_in_file(file);
    if (limit > 0)
      bytes = std::min(bytes, limit - number_in_file(file.parent_path() / "memory.stat", used));
  };
  const std::filesystem::path root = "/sys/fs/cgroup";
  for (const std::filesystem::path& group : control_groups()) {
    apply_limit(root / group / "memory.max", "anon");
    apply_limit(root / "memory" / group / "memory.limit_in_bytes", "total_rss");
  }
  return std::max<int64_t>(bytes, 0);
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::int64_t thread_stack_bytes() {
  pthread_attr_t attributes;
  size_t bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return static_cast<int64_t>(bytes);
}

}  // namespace ocellus
