#include "backends/opencl/tune/tuner.h"

#include <algorithm>
#include <cstring>

#include "backends/opencl/tune/trial.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/primitives/cost.h"

namespace ocellus::opencl {
namespace {

/// Schedules that are compiled and timed together, beside the best so far.
constexpr size_t kSchedulesInTrial = 7;
/// A smaller gain may be noise.
constexpr double kLeastGain = 0.03;

}  // namespace

/// A Contract, and any others with the same kernel.
struct Tuner::Layer {
  const Program* program;
  const Primitive* primitive;
  Hash key;
  double count = 0;
  /// Of one of them. A guess until it has been timed, high enough that all get a first trial.
  double seconds = 0;
  size_t trials = 0;
  bool has_more = true;
  bool has_improved = false;

  double promise() const {
    return has_more ? count * seconds / static_cast<double>(1 + 2 * trials) : -1;
  }
};

Hash Tuner::key_of(const Kernel& usual) const {
  return context_.key_of("schedule for " + usual.source);
}

size_t Tuner::rank_for(const Kernel& usual) {
  const auto [entry, is_new] = ranks_.try_emplace(key_of(usual), 0);
  if (is_new) {
    const std::vector<unsigned char> stored = context_.cache().find(entry->first);
    if (stored.size() == sizeof entry->second)
      std::memcpy(&entry->second, stored.data(), stored.size());
  }
  return entry->second;
}

size_t Tuner::try_more(Layer& layer, const Target& target) {
  std::uint32_t& best = ranks_[layer.key];
  const size_t first = 1 + kSchedulesInTrial * layer.trials++;
  std::vector<Kernel> kernels =
      generate_contracts(*layer.program, *layer.primitive, target, first, kSchedulesInTrial);
  const size_t count = kernels.size();
  layer.has_more = count == kSchedulesInTrial;
  if (count == 0) return 0;
  const std::vector<Kernel> holder =
      generate_contracts(*layer.program, *layer.primitive, target, best, 1);
  kernels.insert(kernels.begin(), holder.empty() ? kernels[0] : holder[0]);

  Trial trial(context_, constants_, *layer.program, *layer.primitive, kernels, target);
  std::vector<double> seconds = trial.seconds();
  for (size_t i = 0; i < kernels.size(); ++i)
    log_debug(fmt::format("trial of {} by {}: {:.2f} us, {}", to_string(layer.primitive->extents),
                          layer.primitive->contract()->depth * layer.primitive->contract()->taps(),
                          seconds[i] * 1e6, kernels[i].schedule));
  layer.seconds = seconds[0];
  const size_t winner = std::ranges::min_element(seconds) - seconds.begin();
  if (seconds[winner] > seconds[0] * (1 - kLeastGain)) return count;
  // The fastest of several is often the luckiest, so it must win twice.
  seconds = trial.seconds();
  if (seconds[winner] > seconds[0] * (1 - kLeastGain)) return count;
  if (!trial.agree(winner, 0)) {
    log_warning(fmt::format("a schedule is not used, since its results differ: {}",
                            kernels[winner].schedule));
    return count;
  }
  best = static_cast<std::uint32_t>(first + winner - 1);
  layer.seconds = seconds[winner];
  layer.has_improved = true;
  context_.cache().store(layer.key, std::as_bytes(std::span(&best, 1)));
  return count;
}

TuneProgress Tuner::search(const std::vector<Plan>& plans, const Target& target,
                           const TuneOptions& options) {
  std::vector<Layer> layers;
  for (const Plan& plan : plans) {
    for (const Primitive& primitive : plan.program.primitives) {
      if (primitive.contract() == nullptr) continue;
      const Hash key = key_of(generate_contracts(plan.program, primitive, target, 0, 1).at(0));
      const auto found = std::ranges::find(layers, key, &Layer::key);
      Layer& layer = found != layers.end()
                         ? *found
                         : layers.emplace_back(Layer{&plan.program, &primitive, key});
      layer.seconds = estimate_operations(primitive);
      ++layer.count;
    }
  }

  TuneProgress progress;
  while (progress.seconds < options.seconds && std::ranges::any_of(layers, &Layer::has_more)) {
    progress.seconds += 1e-3 * milliseconds_of([&] {
                          progress.tried += try_more(
                              *std::ranges::max_element(layers, {}, &Layer::promise), target);
                        });
    progress.improved = std::ranges::count_if(layers, &Layer::has_improved);
    if (options.on_progress) options.on_progress(progress);
  }
  return progress;
}

}  // namespace ocellus::opencl
