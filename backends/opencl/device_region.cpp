#include "backends/opencl/device_region.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

/// `fresh` counts the programs that the cache did not have.
void log_built(const CompiledPlan& plan, int64_t fresh) {
  log_info(fmt::format("{} kernels {}: {} program(s), {} from source", plan.launches.size(),
                       fresh > 0 ? "compiled" : "loaded", plan.pieces.size(), fresh));
}

class DeviceRegion : public CompiledRegion {
 public:
  DeviceRegion(const RegionMaker& maker, PlanStore::Found found,
               std::vector<cl::Program> programs = {})
      : maker_(maker),
        compiled_(std::move(found.plan.compiled)),
        tuned_(std::move(found.plan.tuned)),
        read_sources_(std::move(found.read_sources)),
        programs_(std::move(programs)) {
    interface = std::move(found.plan.interface);
    info = std::move(found.plan.info);
  }

  const MemoryPlan& memory() const override { return compiled_; }

  bool load() override {
    if (!is_current()) return false;
    auto programs = maker_.compiler.context.cached_programs(requests_for(compiled_));
    if (!programs || !read_sources_(compiled_)) return false;
    programs_ = *std::move(programs);
    log_info("the plan is from the cache");
    log_built(compiled_, 0);
    return true;
  }

  std::unique_ptr<Executable> bind(const std::shared_ptr<const Layout>& layout) override {
    Context& context = maker_.compiler.context;
    if (loaded_) return std::make_unique<Executor>(context, loaded_, layout);
    const auto loaded =
        std::make_shared<LoadedPlan>(context, maker_.constants, compiled_, programs_, maker_.pool);
    auto executor = std::make_unique<Executor>(context, loaded, layout);
    loaded_ = loaded;
    info.info.launches = loaded->launcher.launches();
    // The device has all that it needs of these.
    read_sources_ = nullptr;
    compiled_.sources.clear();
    compiled_.pieces.clear();
    return executor;
  }

 private:
  /// Whether a plan from the cache has the schedules that are tuned now, and its kernels fit this
  /// machine.
  bool is_current() const {
    const auto is_tuned_so = [&](const auto& layer) {
      return maker_.tuned.find(layer.first) == layer.second;
    };
    const auto can_launch = [&](const Launch& launch) {
      const Capabilities& device = maker_.compiler.target.device;
      return launch.local_bytes <=
             std::max(device.memory.local_bytes, device.ptx.warpgroup_local_bytes);
    };
    return std::ranges::all_of(tuned_, is_tuned_so) &&
           std::ranges::all_of(compiled_.launches, can_launch);
  }

  const RegionMaker& maker_;
  CompiledPlan compiled_;
  decltype(StoredPlan::tuned) tuned_;
  decltype(PlanStore::Found::read_sources) read_sources_;
  std::vector<cl::Program> programs_;
  std::shared_ptr<LoadedPlan> loaded_;
};

}  // namespace

std::shared_ptr<CompiledRegion> RegionMaker::compile(const Plan& plan, Interface interface,
                                                     std::optional<Hash> name) const {
  StoredPlan stored{std::move(interface)};
  std::vector<cl::Program> programs;
  const int64_t earlier = compiler.context.counters().programs_compiled;
  std::tie(stored.compiled, programs) = compiler.compile(plan, [&](const Work& work) {
    const std::optional<Hash> layer = layer_hash(work);
    return layer ? stored.tuned[*layer] = tuned.find(*layer) : std::nullopt;
  });
  CompiledPlan& compiled = stored.compiled;
  log_built(compiled, compiler.context.counters().programs_compiled - earlier);
  std::vector<KernelDescription> kernels;
  for (const Launch& launch : compiled.launches) kernels.push_back(launch.description);
  stored.info = describe_for_any_size(compiler.graph, plan, stored.interface, kernels, compiled);
  for (const auto* list : {&compiled.own_constants, &compiled.shared_constants}) {
    for (const PackedConstant& constant : *list)
      stored.info.info.constant_bytes += constant.bytes();
  }
  if (name && !compiler.target.is_provisional && compiled.host_calls.empty())
    store.store(*name, stored);
  return std::make_shared<DeviceRegion>(*this, PlanStore::Found{std::move(stored)},
                                        std::move(programs));
}

std::shared_ptr<CompiledRegion> RegionMaker::find_stored(Hash name) const {
  std::optional<PlanStore::Found> found = store.find(name);
  return found ? std::make_shared<DeviceRegion>(*this, *std::move(found)) : nullptr;
}

}  // namespace ocellus::opencl
