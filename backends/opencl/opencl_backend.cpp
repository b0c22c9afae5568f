#include <algorithm>

#include "backends/opencl/driver/ceilings.h"
#include "backends/opencl/driver/tensor_cores.h"
#include "backends/opencl/execute/executor.h"
#include "backends/opencl/tune/tuner.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus {
namespace opencl {
namespace {

/// Whether each kernel can run with its work-group: its own limit may be below the device's.
bool groups_fit(const Device& device, const cl::Program& program,
                const GeneratedProgram& generated) {
  return std::ranges::all_of(generated.launches, [&](const Launch& launch) {
    const auto kernel = create<cl::Kernel>("create a kernel", program, launch.name.c_str());
    return std::cmp_less_equal(launch.group_size,
                               kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(device.handle));
  });
}

class OpenClBackend : public Backend {
 public:
  explicit OpenClBackend(const SessionOptions& options)
      : context_(options),
        target_(describe_target(context_.device(), options.schedule)),
        stores_halves_(options.precision == Precision::Fp16),
        on_progress_(options.on_progress) {
    target_.has_tensor_cores =
        stores_halves_ && options.schedule == Schedule::Automatic && probe_tensor_cores(context_);
  }

  const DeviceInfo& device() const override { return context_.device().info; }
  SessionCounters counters() const override { return context_.counters(); }

  Plan plan(Program program) const override {
    const cl_ulong limit = context_.device().handle.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
    return make_plan(std::move(program),
                     {.compute_units = target_.compute_units,
                      .max_buffer_bytes = static_cast<int64_t>(limit),
                      .launches_are_dear = !target_.cpu_schedule,
                      .stages_inputs = target_.cpu_schedule || target_.local_bytes > 0,
                      .stores_halves = stores_halves_,
                      .fuses_attention = target_.has_tensor_cores});
  }

  std::unique_ptr<Executable> compile(const Plan& plan) override {
    Target target = target_;
    target.shares_buffers = !target.cpu_schedule && plan.pool.buffers.size() <= 1;
    for (;; target.max_group_size /= 2) {
      const GeneratedProgram generated = generate_program(
          plan.program, target, [&](const Kernel& usual) { return tuner_.rank_for(usual); });
      const size_t kernels = generated.launches.size();
      if (kernels == 0)
        return std::make_unique<Executor>(context_, constants_, plan, generated, cl::Program());
      std::optional<BuiltProgram> program = context_.load_program(generated.source);
      if (!program) {
        report({0, kernels});
        program = context_.compile_program(generated.source);
      }
      if (target.max_group_size > 1 && !groups_fit(context_.device(), program->handle, generated)) {
        // Cached too, so that the next process finds this out without compiling.
        if (program->from_source) context_.cache_program(*program);
        continue;
      }
      auto executor =
          std::make_unique<Executor>(context_, constants_, plan, generated, program->handle);
      if (program->from_source) {
        executor->warm_up(on_progress_);
        context_.cache_program(*program);
        report({kernels, kernels});
      }
      log_info(fmt::format("{} kernels {}", kernels, program->from_source ? "compiled" : "loaded"));
      return executor;
    }
  }

  DeviceTensor allocate_tensor(DataType type, const Shape& shape) override {
    return context_.allocate_tensor(type, shape);
  }
  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) override {
    return context_.allocate_pinned(bytes);
  }
  Ceilings measure_ceilings() override { return opencl::measure_ceilings(context_, target_); }
  TuneProgress tune(const std::vector<Plan>& plans, const TuneOptions& options) override {
    return tuner_.search(plans, target_, options);
  }

 private:
  void report(const CompileProgress& progress) const {
    if (on_progress_) on_progress_(progress);
  }

  Context context_;
  Constants constants_{context_};
  Tuner tuner_{context_, constants_};
  Target target_;
  bool stores_halves_;
  std::function<void(const CompileProgress&)> on_progress_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(const SessionOptions& options) {
  return std::make_unique<opencl::OpenClBackend>(options);
}

}  // namespace ocellus
