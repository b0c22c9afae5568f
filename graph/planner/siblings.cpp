//   a = f(x);  b = g(a);  c = h(x)    ->    a = f(x) with c = h(x);  b = g(a)
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

constexpr size_t kMostInWave = 8;
/// Bounds the search, and how much longer a tensor can live.
constexpr size_t kLongestMove = 64;

/// Whether it takes no longer than a launch. A larger one fills the device by itself, and its early
/// result would only hold memory for longer.
bool is_brief(const Primitive& primitive, const CostModel& costs) {
  // A short kernel reaches a third of the bandwidth.
  constexpr double kShortKernelSlowdown = 3;
  constexpr double kElementBytes = 8;  // A float is read, and one is written.
  const double bytes = kShortKernelSlowdown * kElementBytes *
                       static_cast<double>(element_count(primitive.extents).present());
  return std::max(bytes / costs.bytes_per_second,
                  estimate_operations(primitive) / costs.operations_per_second) <=
         costs.launch_seconds;
}

}  // namespace

std::vector<PlannedLaunch> join_siblings(Program& program, const CostModel& costs) {
  struct Wave {
    std::vector<Primitive> members;
    bool is_open;
  };
  std::vector<Wave> waves;
  // For each tensor, the first wave in which all that has been written to it so far can be read.
  std::vector<size_t> ready(program.tensors.size());
  for (Primitive& primitive : program.primitives) {
    size_t wave = waves.size() - std::min(waves.size(), kLongestMove);
    for (const TensorId id : primitive.reads()) wave = std::max(wave, ready[id]);
    const bool is_small = primitive.custom_call() == nullptr && is_brief(primitive, costs);
    while (wave < waves.size() &&
           !(is_small && waves[wave].is_open && waves[wave].members.size() < kMostInWave))
      ++wave;
    if (wave == waves.size()) waves.push_back({{}, is_small});
    ready[primitive.output] = std::max(ready[primitive.output], wave + 1);
    waves[wave].members.push_back(std::move(primitive));
  }
  program.primitives.clear();
  std::vector<PlannedLaunch> launches;
  for (Wave& wave : waves) {
    launches.push_back(
        {program.primitives.size(), program.primitives.size() + wave.members.size()});
    std::ranges::move(wave.members, std::back_inserter(program.primitives));
  }
  return launches;
}

}  // namespace ocellus
