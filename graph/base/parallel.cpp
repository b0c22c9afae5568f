#include "graph/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace ocellus {

void in_parallel(size_t count, int64_t bytes, const std::function<void(size_t)>& action) {
  constexpr int64_t kBytesForThread = 4 << 20;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) action(i);
  };
  std::vector<std::future<void>> helpers;
  const int64_t threads =
      std::min<int64_t>({std::thread::hardware_concurrency(), bytes / kBytesForThread, 8});
  while (std::ssize(helpers) + 1 < threads)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace ocellus
