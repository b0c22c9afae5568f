#include "backends/reference/interpreted_region.h"

#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"

namespace ocellus {
namespace {

class InterpretedExecutable : public Executable {
 public:
  InterpretedExecutable(Backend& backend, std::shared_ptr<const Program> program)
      : backend_(backend), program_(std::move(program)) {}

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool /*overlaps*/) override {
    inputs_.clear();
    for (const Feed& feed : feeds) {
      const auto* view = std::get_if<TensorView>(&feed);
      inputs_.push_back(view != nullptr ? Tensor(*view)
                                        : backend_.download(std::get<DeviceTensor>(feed)));
    }
    auto run = std::make_unique<FinishedRun>();
    for (const Tensor& output : evaluate(*program_, {inputs_.begin(), inputs_.end()})) {
      const Sink& sink = sinks[run->results.size()];
      std::optional<Tensor>& result = run->results.emplace_back(output);
      if (const auto* tensor = std::get_if<DeviceTensor>(&sink)) {
        backend_.upload(output, *tensor);
        result.reset();
      } else if (const auto* memory = std::get_if<std::span<std::byte>>(&sink)) {
        copy_densely(output, memory->data());
        result = borrow({output.type(), memory->data(), output.shape()});
      }
    }
    return run;
  }

  void run_resident() override { evaluate(*program_, {inputs_.begin(), inputs_.end()}); }
  RunTimes time_run(const std::vector<Feed>&, const std::vector<Sink>&) override {
    fail(ErrorCode::Unsupported, "the reference backend has no kernels to profile");
  }

 private:
  Backend& backend_;
  std::shared_ptr<const Program> program_;
  std::vector<Tensor> inputs_;
};

class InterpretedRegion : public CompiledRegion {
 public:
  InterpretedRegion(Backend& backend, const Graph& graph, Plan plan, Interface own_interface)
      : backend_(backend) {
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
    return std::make_unique<InterpretedExecutable>(backend_, program_);
  }

 private:
  Backend& backend_;
  MemoryPlan memory_;
  std::shared_ptr<const Program> program_;
};

}  // namespace

std::shared_ptr<CompiledRegion> interpret_region(Backend& backend, const Graph& graph, Plan plan,
                                                 Interface interface) {
  return std::make_shared<InterpretedRegion>(backend, graph, std::move(plan), std::move(interface));
}

}  // namespace ocellus
