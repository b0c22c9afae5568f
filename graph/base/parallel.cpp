#include "graph/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "graph/base/call_limits.h"

namespace ocellus {

void in_parallel(size_t count, int64_t threads, const std::function<void(size_t)>& action) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) action(i);
  };
  std::vector<std::future<void>> helpers;
  static const int64_t cores = std::thread::hardware_concurrency();
  threads = CallLimits::threads(std::min<int64_t>({threads, cores, 8}));
  while (std::ssize(helpers) + 1 < threads)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace ocellus
