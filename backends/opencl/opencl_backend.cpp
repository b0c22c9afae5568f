#include <algorithm>
#include <future>

#include "backends/opencl/compiler.h"
#include "backends/opencl/driver/ceilings.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/execute/executor.h"
#include "backends/opencl/plan_store.h"
#include "backends/opencl/tune/tuner.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus {
namespace opencl {
namespace {

class OpenClBackend : public Backend {
 public:
  OpenClBackend(const Graph& graph, std::future<GraphDigest> digest, const SessionOptions& options)
      : graph_(graph),
        context_(options),
        target_(find_target(context_, options)),
        digest_(digest.get()),
        compiler_{context_, target_, graph_, digest_, options.on_progress} {}

  const DeviceInfo& device() const override { return context_.device().info; }
  SessionCounters counters() const override { return context_.counters(); }

  CompiledSegment compile(const SegmentKey& key) override {
    if (const std::optional<StoredPlan> stored = store_.find(key); stored && holds(*stored)) {
      log_info("the plan is from the cache");
      return make_ready(*stored, compiler_.build(stored->compiled));
    }
    const auto [stored, program] = plan_anew(key);
    CompiledSegment segment = make_ready(stored, program);
    store_.store(key, stored);
    return segment;
  }

  DeviceTensor allocate_tensor(DataType type, const Shape& shape) override {
    return context_.allocate_tensor(type, shape);
  }
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) override {
    return context_.allocate_pinned(bytes);
  }
  Ceilings measure_ceilings() override { return opencl::measure_ceilings(context_, target_); }

  TuneProgress tune(const std::vector<SegmentKey>& segments, const TuneOptions& options) override {
    std::vector<Plan> plans;
    for (const SegmentKey& key : segments)
      plans.push_back(
          make_plan(lower(graph_, key.shapes, key.revealed).program, traits_of(target_)));
    return Tuner{context_, constants_, digest_, target_, tuned_}.search(plans, options);
  }

 private:
  /// Whether a plan from the cache has the schedules that are tuned now, and fits this machine.
  bool holds(const StoredPlan& stored) const {
    const auto is_current = [&](const auto& layer) {
      return tuned_.find(layer.first) == layer.second;
    };
    const auto can_allocate = [&](int64_t bytes) {
      return bytes <= target_.device.max_buffer_bytes;
    };
    const auto can_launch = [&](const Launch& launch) {
      return launch.local_bytes <= target_.device.local_bytes;
    };
    return std::ranges::all_of(stored.tuned, is_current) &&
           std::ranges::all_of(stored.compiled.pool, can_allocate) &&
           std::ranges::all_of(stored.compiled.launches, can_launch);
  }

  std::pair<StoredPlan, BuiltProgram> plan_anew(const SegmentKey& key) {
    log_info("lowering and planning");
    Lowered lowered = lower(graph_, key.shapes, key.revealed);
    StoredPlan stored{lowered.boundary};
    if (stored.boundary.wanted_input) return {stored, {}};
    const Plan plan = make_plan(std::move(lowered.program), traits_of(target_));
    BuiltProgram program;
    std::tie(stored.compiled, program) = compiler_.compile(plan, [&](const Work& work) {
      const std::optional<Hash> layer = layer_hash(work);
      return layer ? stored.tuned[*layer] = tuned_.find(*layer) : std::nullopt;
    });
    std::vector<KernelDescription> kernels;
    for (const Launch& launch : stored.compiled.launches) kernels.push_back(launch.description);
    stored.info = describe_plan(graph_, plan, kernels, stored.boundary.complete);
    return {std::move(stored), program};
  }

  CompiledSegment make_ready(const StoredPlan& stored, const BuiltProgram& program) {
    CompiledSegment segment{stored.boundary, stored.info};
    if (stored.boundary.wanted_input) return segment;
    auto executor =
        std::make_unique<Executor>(context_, constants_, stored.compiled, program.handle);
    const size_t kernels = stored.compiled.launches.size();
    if (program.from_source) {
      executor->warm_up(compiler_.on_progress);
      context_.cache_program(program);
      if (compiler_.on_progress) compiler_.on_progress({kernels, kernels});
    }
    log_info(fmt::format("{} kernels {}", kernels, program.from_source ? "compiled" : "loaded"));
    segment.info.launches = executor->launches();
    segment.executable = std::move(executor);
    return segment;
  }

  const Graph& graph_;
  Context context_;
  const Target target_;
  const GraphDigest digest_;
  const Compiler compiler_;
  const Hash setting_ = hash_setting(context_, target_);
  Constants constants_{context_};
  TunedSchedules tuned_{context_.cache(), setting_};
  PlanStore store_{context_.cache(), setting_, digest_};
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(const Graph& graph, const SessionOptions& options) {
  // The weights are hashed while the driver starts.
  auto digest =
      std::async(std::launch::async | std::launch::deferred, [&] { return GraphDigest(graph); });
  return std::make_unique<opencl::OpenClBackend>(graph, std::move(digest), options);
}

}  // namespace ocellus
