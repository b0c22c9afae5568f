#include "backends/opencl/tune/tuner.h"

#include <algorithm>

#include "backends/opencl/schedule/choose.h"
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

/// A Contraction, and any others with the same kernel.
struct TunedLayer {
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

/// Tries the layer's next few schedules, and gives how many there were.
size_t try_more(const Tuner& tuner, TunedLayer& layer) {
  const Work work{*layer.program, *layer.primitive, tuner.target};
  const size_t first = 1 + kSchedulesInTrial * layer.trials++;
  const std::vector<KernelSchedule> ranked = rank_schedules(work, first + kSchedulesInTrial);
  std::vector<KernelSchedule> schedules = {tuner.tuned.find(layer.key).value_or(ranked[0])};
  schedules.insert(schedules.end(), ranked.begin() + std::min(first, ranked.size()), ranked.end());
  const size_t count = schedules.size() - 1;
  layer.has_more = count == kSchedulesInTrial;
  if (count == 0) return 0;

  Trial trial(tuner.context, tuner.constants, tuner.digest, work, schedules);
  std::vector<double> seconds = trial.seconds();
  for (size_t i = 0; i < schedules.size(); ++i)
    log_debug(
        fmt::format("trial of {} by {}: {:.2f} us, {}", to_string(layer.primitive->extents),
                    layer.primitive->contraction()->depth * layer.primitive->contraction()->taps(),
                    seconds[i] * 1e6, to_text(schedules[i])));
  layer.seconds = seconds[0];
  const size_t winner = std::ranges::min_element(seconds) - seconds.begin();
  if (seconds[winner] > seconds[0] * (1 - kLeastGain)) return count;
  // The fastest of several is often the luckiest, so it must win twice.
  seconds = trial.seconds();
  if (seconds[winner] > seconds[0] * (1 - kLeastGain)) return count;
  if (!trial.agree(winner, 0)) {
    log_warning(fmt::format("a schedule is not used, since its results differ: {}",
                            to_text(schedules[winner])));
    return count;
  }
  layer.seconds = seconds[winner];
  layer.has_improved = true;
  tuner.tuned.propose(layer.key, schedules[winner]);
  return count;
}

}  // namespace

TuneProgress Tuner::search(const std::vector<Plan>& plans, const TuneOptions& options) const {
  std::vector<TunedLayer> layers;
  for (const Plan& plan : plans) {
    for (const Primitive& primitive : plan.program.primitives) {
      const std::optional<Hash> key = layer_hash({plan.program, primitive, target});
      if (!key) continue;
      const auto found = std::ranges::find(layers, *key, &TunedLayer::key);
      TunedLayer& layer = found != layers.end()
                              ? *found
                              : layers.emplace_back(TunedLayer{&plan.program, &primitive, *key});
      layer.seconds = estimate_operations(primitive);
      ++layer.count;
    }
  }

  TuneProgress progress;
  while (progress.seconds < options.seconds && std::ranges::any_of(layers, &TunedLayer::has_more)) {
    progress.seconds += 1e-3 * milliseconds_of([&] {
                          progress.tried += try_more(
                              *this, *std::ranges::max_element(layers, {}, &TunedLayer::promise));
                        });
    progress.improved = std::ranges::count_if(layers, &TunedLayer::has_improved);
    if (options.on_progress) options.on_progress(progress);
  }
  return progress;
}

}  // namespace ocellus::opencl
