#include "backends/opencl/execute/pace.h"

#include <algorithm>

namespace ocellus::opencl {
namespace {

/// Of the bound. The rest is for a slower clock, and for groups that have more to do.
constexpr double kAimedShare = 0.5;
constexpr double kMostGrowth = 4;

}  // namespace

int64_t Pace::enqueue(const Context& context, const cl::CommandQueue& queue,
                      const cl::Kernel& kernel, size_t groups, size_t group_size) {
  const bool is_timed = groups_in_launch_ == 0;
  if (is_timed) check(queue.finish(), "finish a run");
  size_t portion = std::max<size_t>(groups_in_launch_, 1);
  int64_t launches = 0;
  for (size_t first = 0; first < groups; ++launches) {
    const size_t count = std::min(portion, groups - first);
    const double taken = milliseconds_of([&] {
      context.launch(queue, kernel, {count * group_size, group_size, first * group_size});
      // A driver would otherwise hand the device several launches as one job.
      check(is_timed ? queue.finish() : queue.flush(), "run a kernel");
    });
    first += count;
    if (!is_timed) continue;
    const double growth = std::min(kAimedShare * context.max_launch_ms() / taken, kMostGrowth);
    const auto fitting = static_cast<size_t>(std::max(growth * static_cast<double>(count), 1.0));
    // A last, short launch says little of a longer one.
    if (count == portion || growth < 1) portion = fitting;
  }
  groups_in_launch_ = portion;
  return launches;
}

}  // namespace ocellus::opencl
