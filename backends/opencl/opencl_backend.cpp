#include <cmath>
#include <cstdlib>
#include <future>

#include "backends/opencl/check/checker.h"
#include "backends/opencl/device_region.h"
#include "backends/opencl/driver/ceilings.h"
#include "backends/opencl/driver/probes.h"
#include "backends/opencl/driver/transfers.h"
#include "backends/opencl/tune/tuner.h"
#include "backends/opencl/warm_notes.h"
#include "graph/base/fail.h"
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
        notes_(graph, options),
        compiler_{context_,
                  target_,
                  graph_,
                  digest_,
                  options.on_progress,
                  std::bind_front(&Checker::approves, &checker_)} {}

  const DeviceInfo& device() const override { return context_.device().info; }
  SessionCounters counters() const override { return context_.counters(); }

  bool takes_run_time_sizes() const override { return true; }
  bool takes_serial_forms() const override { return target_.has_cpu_style(); }
  int64_t max_buffer_bytes() const override { return target_.device.memory.max_buffer_bytes; }
  Plan plan(Program program) const override {
    return make_plan(std::move(program), traits_of(target_));
  }
  std::shared_ptr<CompiledRegion> compile(const Plan& plan, Interface interface,
                                          std::optional<Hash> name) override {
    try {
      return noted(regions_.compile(plan, std::move(interface), name));
    } catch (const NoFamilyLeft&) {
      return nullptr;
    }
  }
  std::shared_ptr<CompiledRegion> find_stored(Hash name) override {
    return noted(regions_.find_stored(name));
  }

  DeviceTensor allocate_tensor(DataType type, const Shape& shape) override {
    return context_.allocate_tensor(type, shape);
  }
  DeviceTensor view(const DeviceTensor& whole, int64_t offset, DataType type,
                    const Shape& shape) override {
    auto part = std::make_shared<BufferMemory>(context_.memory_of(whole));
    part->place.offset += offset;
    part->row_bytes = element_count(shape) * size_of(type);
    part->is_aligned = part->is_aligned && offset % kPoolAlignment == 0;
    return DeviceMemory::part_of(whole, type, shape, std::move(part));
  }
  void upload(const TensorView& from, const DeviceTensor& to) override {
    opencl::upload(context_, from, to);
  }
  Tensor download(const DeviceTensor& tensor) override {
    return opencl::download(context_, tensor);
  }
  void copy(const DeviceTensor& from, const DeviceTensor& to) override {
    copy_rows(context_.queue(), context_.memory_of(to).place, context_.memory_of(from),
              /*is_into_dense=*/true);
  }
  void finish() override { context_.drain(); }
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) override {
    return context_.allocate_pinned(bytes);
  }
  Ceilings measure_ceilings() override { return opencl::measure_ceilings(context_, target_); }

  TuneProgress tune(const std::vector<Plan>& plans, const TuneOptions& options) override {
    for (const Plan& plan : plans) checker_.vet_alternatives(plan.program);
    return Tuner{context_, constants_, digest_, target_, tuned_}.search(plans, options);
  }
  void settle_tuning(bool keeps) override { tuned_.settle(keeps); }

 private:
  std::shared_ptr<CompiledRegion> noted(std::shared_ptr<CompiledRegion> region) {
    if (region) notes_.write(context_.cache(), device());
    return region;
  }

  const Graph& graph_;
  Context context_;
  Target target_;
  const GraphDigest digest_;
  WarmNotes notes_;
  const Hash setting_ = hash_setting(context_, target_);
  Checker checker_{context_, target_, setting_};
  const Compiler compiler_;
  Constants constants_{context_};
  TunedSchedules tuned_{context_.cache(), setting_};
  const RegionMaker regions_{compiler_, constants_, tuned_, {context_.cache(), setting_, digest_}};
};

/// The weights are hashed while the driver starts.
std::future<GraphDigest> start_digest(const Graph& graph) {
  return std::async(std::launch::async | std::launch::deferred, [&] { return GraphDigest(graph); });
}

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(const Graph& graph, const SessionOptions& options) {
  check_opencl_options(options);
  return std::make_unique<opencl::OpenClBackend>(graph, opencl::start_digest(graph), options);
}

std::unique_ptr<Backend> make_warm_opencl_backend(const Graph& graph,
                                                  const SessionOptions& options) {
  const opencl::DiskCache cache(options.cache_dir, options.cache_limit_bytes);
  const opencl::WarmNotes notes(graph, options);
  if (!notes.has_model(cache)) return nullptr;
  std::future<GraphDigest> digest = opencl::start_digest(graph);
  if (!notes.has_model_on(cache, choose_opencl_device(options))) return nullptr;
  return std::make_unique<opencl::OpenClBackend>(graph, std::move(digest), options);
}

DeviceInfo choose_opencl_device(const SessionOptions& options) {
  return options.queue ? opencl::device_of(options.queue->handle).info
                       : opencl::choose_device(options.device).info;
}

void check_opencl_options(const SessionOptions& options) {
  opencl::check_family_name(options.kernel_family);
  if (std::isnan(options.max_launch_ms) || options.max_launch_ms < 0)
    fail(ErrorCode::InvalidInput, "max_launch_ms is {}: give a time, or 0 for no bound",
         options.max_launch_ms);
}

bool has_warm_models(const SessionOptions& options) {
  return opencl::WarmNotes::has_any_model({options.cache_dir, options.cache_limit_bytes});
}

}  // namespace ocellus
