//   a = f(x);  b = g(a);  c = h(x);  y = k(b, c)    ->    a = f(x) with c = h(x);  b = g(a);  y =
//   k(b, c)
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"

namespace ocellus {
namespace {

// Past these a kernel fills a GPU by itself, and an early result would only hold memory for longer.
constexpr double kSmallOperations = 5e8;
constexpr int64_t kSmallElements = 1 << 20;
constexpr size_t kMostInWave = 8;
/// Bounds the search, and how much longer a tensor can live.
constexpr size_t kLongestMove = 64;

}  // namespace

void join_siblings(Program& program) {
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
    const bool is_small = element_count(primitive.extents) <= kSmallElements &&
                          estimate_operations(primitive) <= kSmallOperations;
    while (wave < waves.size() &&
           !(is_small && waves[wave].is_open && waves[wave].members.size() < kMostInWave))
      ++wave;
    if (wave == waves.size()) waves.push_back({{}, is_small});
    ready[primitive.output] = std::max(ready[primitive.output], wave + 1);
    primitive.joins_previous = !waves[wave].members.empty();
    waves[wave].members.push_back(std::move(primitive));
  }
  program.primitives.clear();
  for (Wave& wave : waves) std::ranges::move(wave.members, std::back_inserter(program.primitives));
}

}  // namespace ocellus
