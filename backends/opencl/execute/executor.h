#pragma once

#include "backends/opencl/execute/launcher.h"
#include "backends/opencl/execute/parcel.h"

namespace ocellus::opencl {

/// A plan's buffers and kernels, with every argument set: a run only enqueues and waits.
class Executor : public Executable {
 public:
  Executor(Context& context, Constants& constants, const CompiledPlan& plan,
           const cl::Program& program);

  std::unique_ptr<Run> start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                             bool overlaps) override;
  void run_resident() override;
  RunTimes time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) override;
  size_t launches() const { return launcher_.launches(); }

  /// Runs once on zeros, kernel by kernel, since some drivers compile at a kernel's first launch.
  void warm_up(const std::function<void(const CompileProgress&)>& on_progress);

 private:
  class PendingRun;

  std::span<const Port> inputs() const { return std::span(ports_).first(input_count_); }
  std::span<const Port> outputs() const { return std::span(ports_).subspan(input_count_); }
  Parcel& free_parcel();
  /// Points the kernels at the parcel, or at the caller's buffers, and copies in what needs it.
  void bind(const Parcel& parcel, const std::vector<Feed>& feeds, const std::vector<Sink>& sinks);
  void copy_out(const Parcel& parcel, const std::vector<Sink>& sinks);
  /// If `action` fails, waits for what it has enqueued, which may use the caller's memory.
  template <class Action>
  auto draining(const Action& action);

  Context& context_;
  std::vector<Port> ports_;
  size_t input_count_;
  int64_t parcel_bytes_;
  std::vector<std::unique_ptr<Parcel>> parcels_;
  Parcel* latest_ = nullptr;
  size_t kernel_count_;
  Launcher launcher_;
};

}  // namespace ocellus::opencl
