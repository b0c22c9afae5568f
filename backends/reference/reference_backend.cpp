// Runs the primitives as lowered, with no fusion and no pool, so that it checks both.
#include "backends/backend.h"
#include "backends/describe_plan.h"
#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"

namespace ocellus {
namespace {

struct HostMemory : DeviceMemory {
  explicit HostMemory(Tensor first) : elements(std::move(first)) {}
  Tensor elements;
};

Tensor& elements_of(const DeviceTensor& tensor) {
  auto* memory = dynamic_cast<HostMemory*>(&DeviceMemory::of(tensor));
  if (memory == nullptr) fail(ErrorCode::InvalidInput, "the reference backend takes no cl_mem");
  return memory->elements;
}

[[noreturn]] void refuse(std::string_view action) {
  fail(ErrorCode::Unsupported, "the reference backend has no kernels to {}", action);
}

class ReferenceExecutable : public Executable {
 public:
  explicit ReferenceExecutable(Program program) : program_(std::move(program)) {}

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool /*overlaps*/) override {
    inputs_.clear();
    for (const Feed& feed : feeds) {
      const auto* view = std::get_if<TensorView>(&feed);
      inputs_.push_back(view != nullptr ? Tensor(*view)
                                        : elements_of(std::get<DeviceTensor>(feed)));
    }
    auto run = std::make_unique<FinishedRun>();
    for (const Tensor& output : evaluate(program_, {inputs_.begin(), inputs_.end()})) {
      const Sink& sink = sinks[run->results.size()];
      std::optional<Tensor>& result = run->results.emplace_back(output);
      if (const auto* tensor = std::get_if<DeviceTensor>(&sink)) {
        elements_of(*tensor) = output;
        result.reset();
      } else if (const auto* memory = std::get_if<std::span<std::byte>>(&sink)) {
        copy_densely(output, memory->data());
        result = borrow({output.type(), memory->data(), output.shape()});
      }
    }
    return run;
  }

  void run_resident() override { evaluate(program_, {inputs_.begin(), inputs_.end()}); }
  RunTimes time_run(const std::vector<Feed>&, const std::vector<Sink>&) override {
    refuse("profile");
  }

 private:
  Program program_;
  std::vector<Tensor> inputs_;
};

class ReferenceBackend : public Backend {
 public:
  explicit ReferenceBackend(const Graph& graph) : graph_(graph) {}

  const DeviceInfo& device() const override { return device_; }
  SessionCounters counters() const override { return {}; }

  CompiledSegment compile(const SegmentKey& key) override {
    return compile_for_reference(graph_, key);
  }

  DeviceTensor allocate_tensor(DataType type, const Shape& shape) override {
    return DeviceMemory::tensor(type, shape,
                                std::make_shared<HostMemory>(allocate(type, shape).tensor));
  }
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) override {
    const NewTensor memory = allocate(DataType::U8, {static_cast<int64_t>(bytes)});
    return {TensorAccess::owner(memory.tensor), memory.data};
  }
  Ceilings measure_ceilings() override { refuse("profile"); }
  TuneProgress tune(const std::vector<SegmentKey>&, const TuneOptions&) override { refuse("tune"); }

 private:
  const Graph& graph_;
  DeviceInfo device_{.name = "reference", .kind = DeviceKind::Reference, .compute_units = 1};
};

}  // namespace

CompiledSegment compile_for_reference(const Graph& graph, const SegmentKey& key) {
  auto [program, boundary] = lower_for_these_sizes(graph, key);
  if (boundary.wanted_input) return {boundary};
  Plan plan = make_unfused_plan(std::move(program));
  std::vector<KernelDescription> kernels;
  for (const PlannedLaunch& launch : plan.launches)
    kernels.push_back({{launch.first}, "interpreted"});
  PlanInfo info = describe_plan(graph, plan, kernels, boundary.complete).info;
  info.launches = kernels.size();
  return {boundary, std::move(info),
          std::make_unique<ReferenceExecutable>(std::move(plan.program))};
}

std::unique_ptr<Backend> make_reference_backend(const Graph& graph) {
  return std::make_unique<ReferenceBackend>(graph);
}

}  // namespace ocellus
