#include "backends/host/host_region.h"

#include <algorithm>

#include "backends/driver_life.h"
#include "backends/in_host_memory.h"

namespace ocellus {
namespace {

class HostRegion : public CompiledRegion, public std::enable_shared_from_this<HostRegion> {
 public:
  HostRegion(std::shared_ptr<HostResources> resources, const Graph& graph, const Plan& plan,
             Interface own_interface)
      : resources_(std::move(resources)) {
    interface = std::move(own_interface);
    const Program& program = plan.program;
    if (program.sizes) program.sizes->set_origin("the host's plan");
    std::map<TensorId, std::byte**> places;
    const auto place_of = [&](TensorId id) {
      std::byte**& place = places[id];
      if (place == nullptr)
        place = &interpreter_.environment().add_tensor(id, program.tensors[id]).data;
      return place;
    };
    FormulaWriter formulas(memory_.formulas);
    for (const TensorId id : plan_memory(plan, memory_, formulas)) pooled_.push_back(place_of(id));
    for (const std::vector<TensorId>* list : {&program.inputs, &program.outputs}) {
      for (const TensorId id : *list) ports_.push_back(place_of(id));
    }
    std::vector<KernelDescription> kernels;
    for (const Primitive& primitive : program.primitives) {
      safe_point();
      std::ranges::for_each(primitive.reads(), place_of);
      kernels.push_back({{steps_.size()}, "interpreted in vectors"});
      steps_.push_back(prepare_primitive(interpreter_, primitive));
    }
    info = describe_for_any_size(graph, plan, interface, kernels, memory_);
    info.info.launches = kernels.size();
    if (program.sizes) formulas.add_guards(*program.sizes);
  }

  const MemoryPlan& memory() const override { return memory_; }
  std::unique_ptr<Executable> bind(const std::shared_ptr<const Layout>& layout) override;
  OutputMemory& output_memory() const { return resources_->outputs; }

  /// `ports` has the memory of the inputs, and then of the outputs. `members` of the team help, and
  /// that becomes the number that the next such run should have.
  void run(const std::shared_ptr<const Layout>& layout, std::span<std::byte* const> ports,
           int64_t& members, RunTimes* times) {
    std::byte* const pool = resources_->pool.reserve(layout->pool.bytes());
    if (layout != applied_) interpreter_.environment().set_sizes(layout->values);
    applied_ = layout;
    for (size_t i = 0; i < pooled_.size(); ++i)
      *pooled_[i] = pool + layout->pool.placements[i].offset;
    for (size_t i = 0; i < ports.size(); ++i) *ports_[i] = ports[i];

    Team& team = resources_->processor.team;
    team.assemble(members, [&] {
      for (const Step& step : steps_) {
        safe_point();
        if (times == nullptr) {
          step();
          continue;
        }
        times->starts.push_back(times->compute);
        times->compute += times->durations.emplace_back(milliseconds_of(step));
      }
    });
    members = team.members_wanted();
  }

 private:
  std::shared_ptr<HostResources> resources_;
  MemoryPlan memory_;
  VectorInterpreter interpreter_{resources_->processor, memory_.formulas};
  std::vector<Step> steps_;
  // Where the interpreter looks for each tensor's memory.
  std::vector<std::byte**> pooled_;
  std::vector<std::byte**> ports_;
  std::shared_ptr<const Layout> applied_;
};

class HostExecutable : public Executable {
 public:
  HostExecutable(std::shared_ptr<HostRegion> region, std::shared_ptr<const Layout> layout)
      : region_(std::move(region)), layout_(std::move(layout)), ports_(layout_->ports.size()) {}

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool /*overlaps*/) override {
    auto finished = std::make_unique<FinishedRun>();
    finished->results = run(feeds, sinks, nullptr);
    return finished;
  }

  /// Whoever times a run keeps its feeds alive.
  void run_resident() override {
    const Results outputs = place_outputs(std::vector<Sink>(ports_.size() - input_count()));
    region_->run(layout_, ports_, members_, nullptr);
  }

  RunTimes time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) override {
    RunTimes times;
    run(feeds, sinks, &times);
    return times;
  }

 private:
  size_t input_count() const { return region_->memory().input_count; }

  Results place_outputs(const std::vector<Sink>& sinks) {
    Results results;
    for (const Sink& sink : sinks) {
      const size_t port = input_count() + results.size();
      HostOutput output = output_for(sink, layout_->ports[port].type, layout_->ports[port].shape,
                                     region_->output_memory());
      ports_[port] = output.data;
      results.push_back(std::move(output.result));
    }
    return results;
  }

  /// In memory that the next run's copy can use again.
  const void* dense_copy_of(const TensorView& input) {
    const NewTensor copy = region_->output_memory().allocate(input.type(), input.shape());
    copy_densely(input, copy.data);
    return copies_.emplace_back(copy.tensor).data();
  }

  Results run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks, RunTimes* times) {
    copies_.clear();
    Results results = place_outputs(sinks);
    std::vector<std::span<const std::byte>> written;
    for (size_t port = input_count(); port < ports_.size(); ++port)
      written.emplace_back(ports_[port], layout_->ports[port].bytes);
    for (size_t port = 0; port < feeds.size(); ++port) {
      if (layout_->ports[port].bytes == 0) continue;
      const TensorView input = elements_of(feeds[port]);
      const void* data = can_use_in_place(input, written) ? input.data() : dense_copy_of(input);
      // Nothing writes to an input.
      ports_[port] = static_cast<std::byte*>(const_cast<void*>(data));
    }
    region_->run(layout_, ports_, members_, times);
    return results;
  }

  std::shared_ptr<HostRegion> region_;
  std::shared_ptr<const Layout> layout_;
  std::vector<std::byte*> ports_;  ///< Of the last run.
  std::vector<Tensor> copies_;     ///< Of its inputs that could not be read in place.
  int64_t members_ = INT64_MAX;
};

std::unique_ptr<Executable> HostRegion::bind(const std::shared_ptr<const Layout>& layout) {
  return std::make_unique<HostExecutable>(shared_from_this(), layout);
}

}  // namespace

std::shared_ptr<CompiledRegion> prepare_on_host(std::shared_ptr<HostResources> resources,
                                                const Graph& graph, const Plan& plan,
                                                Interface interface) {
  return std::make_shared<HostRegion>(std::move(resources), graph, plan, std::move(interface));
}

}  // namespace ocellus
