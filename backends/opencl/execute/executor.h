#pragma once

#include "backends/opencl/execute/launcher.h"
#include "backends/opencl/execute/parcel_pool.h"

namespace ocellus::opencl {

/// What a plan has on the device. The executors for all the sizes that it serves share it.
struct LoadedPlan {
  LoadedPlan(Context& context, Constants& constants, const CompiledPlan& plan,
             const cl::Program& program)
      : launcher(context, constants, plan, program),
        input_count(plan.input_count),
        kernel_count(plan.launches.size()),
        output_memory(context),
        parcels(context) {}

  Launcher launcher;
  size_t input_count;
  size_t kernel_count;
  OutputMemory output_memory;
  ParcelPool parcels;
  std::shared_ptr<const Layout> applied;  ///< To the launcher.
};

/// A plan at one set of sizes. While those stay the same, a run only enqueues and waits.
class Executor : public Executable {
 public:
  Executor(Context& context, std::shared_ptr<LoadedPlan> plan, Layout layout);

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool overlaps) override;
  void run_resident() override;
  RunTimes time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) override;
  const void* compiled_plan() const override { return plan_.get(); }

  /// Runs once on zeros, kernel by kernel, since some drivers compile at a kernel's first launch.
  void warm_up(const std::function<void(const CompileProgress&)>& on_progress);

 private:
  class PendingRun;

  std::span<const PortPlace> inputs() const {
    return std::span(layout_->ports).first(plan_->input_count);
  }
  std::span<const PortPlace> outputs() const {
    return std::span(layout_->ports).subspan(plan_->input_count);
  }
  /// Gives the launcher this layout, and finds a parcel that is free and large enough.
  Parcel& get_ready();
  /// Points the kernels at the parcel, or at the caller's buffers, and copies in what needs it.
  void bind(const Parcel& parcel, const std::vector<Feed>& feeds, const std::vector<Sink>& sinks);
  void copy_out(const Parcel& parcel, const std::vector<Sink>& sinks);
  /// If `action` fails, waits for what it has enqueued, which may use the caller's memory.
  template <class Action>
  auto draining(const Action& action);

  Context& context_;
  std::shared_ptr<LoadedPlan> plan_;
  std::shared_ptr<const Layout> layout_;
};

}  // namespace ocellus::opencl
