// Runs the primitives as lowered, with no fusion and no pool, so that it checks both.
#include "backends/in_host_memory.h"
#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"

namespace ocellus {
namespace {

class InterpretedExecutable : public Executable {
 public:
  explicit InterpretedExecutable(std::shared_ptr<const Program> program)
      : program_(std::move(program)) {}

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool /*overlaps*/) override {
    inputs_.clear();
    for (const Feed& feed : feeds) inputs_.emplace_back(elements_of(feed));
    auto run = std::make_unique<FinishedRun>();
    OutputMemory memory;
    for (const Tensor& output : evaluate(*program_, {inputs_.begin(), inputs_.end()})) {
      HostOutput place =
          output_for(sinks[run->results.size()], output.type(), output.shape(), memory);
      copy_densely(output, place.data);
      run->results.push_back(std::move(place.result));
    }
    return run;
  }

  void run_resident() override { evaluate(*program_, {inputs_.begin(), inputs_.end()}); }
  RunTimes time_run(const std::vector<Feed>&, const std::vector<Sink>&) override {
    fail(ErrorCode::Unsupported, "the reference backend has no kernels to profile");
  }

 private:
  std::shared_ptr<const Program> program_;
  std::vector<Tensor> inputs_;
};

class InterpretedRegion : public CompiledRegion {
 public:
  InterpretedRegion(const Graph& graph, Plan plan, Interface own_interface) {
    interface = std::move(own_interface);
    FormulaWriter formulas(memory_.formulas);
    plan_memory(plan, memory_, formulas);
    std::vector<KernelDescription> kernels;
    for (const PlannedLaunch& launch : plan.launches)
      kernels.push_back({{launch.first}, "interpreted"});
    info = describe_for_any_size(graph, plan, interface, kernels, memory_);
    info.info.launches = kernels.size();
    // The interpreter allocates each tensor by itself, so no device limits these.
    memory_.pool.buffers.clear();
    program_ = std::make_shared<const Program>(std::move(plan.program));
  }

  const MemoryPlan& memory() const override { return memory_; }
  std::unique_ptr<Executable> bind(const std::shared_ptr<const Layout>& /*layout*/) override {
    return std::make_unique<InterpretedExecutable>(program_);
  }

 private:
  MemoryPlan memory_;
  std::shared_ptr<const Program> program_;
};

class ReferenceBackend : public BackendInHostMemory {
 public:
  explicit ReferenceBackend(const Graph& graph) : graph_(graph) {}

  const DeviceInfo& device() const override { return device_; }

  bool takes_run_time_sizes() const override { return false; }
  Plan plan(Program program) const override { return make_unfused_plan(std::move(program)); }
  std::shared_ptr<CompiledRegion> compile(const Plan& plan, Interface interface,
                                          std::optional<Hash> /*name*/) override {
    return std::make_shared<InterpretedRegion>(graph_, plan, std::move(interface));
  }

  Ceilings measure_ceilings() override {
    fail(ErrorCode::Unsupported, "the reference backend has no kernels to profile");
  }

 private:
  const Graph& graph_;
  DeviceInfo device_{.name = "reference", .kind = DeviceKind::Reference, .compute_units = 1};
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const Graph& graph) {
  return std::make_unique<ReferenceBackend>(graph);
}

}  // namespace ocellus
