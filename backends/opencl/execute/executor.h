#pragma once

#include "backends/opencl/execute/launcher.h"
#include "backends/opencl/execute/staging_pool.h"

namespace ocellus::opencl {

/// What a plan has on the device. The executors for all the sizes that it serves share it.
struct LoadedPlan {
  LoadedPlan(Context& context, Constants& constants, const CompiledPlan& plan,
             std::span<const cl::Program> programs,
             const std::shared_ptr<PoolBuffer>& pool = nullptr)
      : launcher(context, constants, plan, programs, pool),
        input_count(plan.input_count),
        has_status(plan.has_work_queue),
        takes_loans(plan.takes_loose_ports && context.works_in_host_memory()),
        output_memory(takes_loans ? OutputMemory() : OutputMemory([&context](int64_t bytes) {
          return context.allocate_pinned(bytes);
        })),
        staging(context, has_status) {}

  Launcher launcher;
  size_t input_count;
  bool has_status;   ///< Whether the device reports if it gives up waiting.
  bool takes_loans;  ///< As in HostLoans.
  OutputMemory output_memory;
  StagingPool staging;
  std::shared_ptr<const Layout> applied;  ///< To the launcher.
};

/// A plan at one set of sizes. While those stay the same, a run only enqueues and waits.
class Executor : public Executable {
 public:
  Executor(Context& context, std::shared_ptr<LoadedPlan> plan,
           std::shared_ptr<const Layout> layout);

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool overlaps) override;
  void run_resident() override;
  RunTimes time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) override;

 private:
  class PendingRun;

  std::span<const PortPlace> inputs() const {
    return std::span(layout_->ports).first(plan_->input_count);
  }
  std::span<const PortPlace> outputs() const {
    return std::span(layout_->ports).subspan(plan_->input_count);
  }
  /// Gives the launcher this layout, and finds a staging buffer that is free and large enough.
  StagingBuffer& get_ready();
  HostLoans borrow_ports(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                         bool takes_feeds);
  /// Points the kernels back at the staging buffer, so that none keeps the caller's memory.
  void unbind_loans(const StagingBuffer& staging);
  /// Points the kernels at the staging buffer, or at the caller's buffers, and copies in what needs
  /// it.
  void bind(const StagingBuffer& staging, const std::vector<Feed>& feeds,
            const std::vector<Sink>& sinks);
  void copy_out(const StagingBuffer& staging, const std::vector<Sink>& sinks);
  /// If `action` fails, waits for what it has enqueued, which may use the caller's memory.
  template <class Action>
  auto draining(const Action& action);

  Context& context_;
  std::shared_ptr<LoadedPlan> plan_;
  std::shared_ptr<const Layout> layout_;
};

}  // namespace ocellus::opencl
