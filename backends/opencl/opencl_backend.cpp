#include <future>

#include "backends/opencl/check/checker.h"
#include "backends/opencl/check/host_segment.h"
#include "backends/opencl/driver/ceilings.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/plan_library.h"
#include "backends/opencl/tune/tuner.h"
#include "graph/base/log.h"
#include "graph/ops/quantised/integer_sums.h"

namespace ocellus {
namespace opencl {
namespace {

class OpenClBackend : public Backend {
 public:
  OpenClBackend(const Graph& graph, std::future<GraphDigest> digest, const SessionOptions& options)
      : graph_(graph),
        context_(options),
        target_(find_target(context_, options, has_integer_layers(graph))),
        digest_(digest.get()),
        compiler_{context_,
                  target_,
                  graph_,
                  digest_,
                  options.on_progress,
                  std::bind_front(&Checker::approves, &checker_)} {}

  const DeviceInfo& device() const override { return context_.device().info; }
  SessionCounters counters() const override { return context_.counters(); }

  CompiledSegment compile(const SegmentKey& key) override {
    try {
      return library_.find(key);
    } catch (const NoFamilyLeft&) {
      log_warning(
          "the device has no right kernel for a layer, so the model runs on the host, in the slow "
          "reference backend");
      return compile_for_host(context_, graph_, key);
    }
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
    for (const SegmentKey& key : segments) plans.push_back(library_.plan(key).first);
    for (const Plan& plan : plans) checker_.vet_alternatives(plan.program);
    library_.forget();
    return Tuner{context_, constants_, digest_, target_, tuned_}.search(plans, options);
  }
  void settle_tuning(bool keeps) override {
    tuned_.settle(keeps);
    if (!keeps) library_.forget();
  }

 private:
  const Graph& graph_;
  Context context_;
  Target target_;
  const GraphDigest digest_;
  const Hash setting_ = hash_setting(context_, target_);
  Checker checker_{context_, target_, setting_};
  const Compiler compiler_;
  Constants constants_{context_};
  TunedSchedules tuned_{context_.cache(), setting_};
  PlanLibrary library_{compiler_, constants_, tuned_, setting_};
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(const Graph& graph, const SessionOptions& options) {
  opencl::check_family_name(options.kernel_family);
  // The weights are hashed while the driver starts.
  auto digest =
      std::async(std::launch::async | std::launch::deferred, [&] { return GraphDigest(graph); });
  return std::make_unique<opencl::OpenClBackend>(graph, std::move(digest), options);
}

}  // namespace ocellus
