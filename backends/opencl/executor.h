#pragma once

#include "backends/backend.h"
#include "backends/opencl/codegen/generate.h"
#include "backends/opencl/context.h"

namespace ocellus::opencl {

/// A plan's buffers and kernels, with every argument set: a run only enqueues and waits.
class Executor : public Executable {
 public:
  Executor(Context& context, const Plan& plan, const GeneratedProgram& generated,
           const cl::Program& program);

  std::vector<Tensor> run(const std::vector<TensorView>& inputs,
                          const std::vector<HeldOutput>& held, size_t wanted) override;
  void run_resident() override;
  std::vector<double> time_kernels() override;
  std::vector<std::string> schedules() const override;

  /// Runs once on zeros, kernel by kernel, since some drivers compile at a kernel's first launch.
  void warm_up(const std::function<void(const CompileProgress&)>& on_progress);

 private:
  struct Slot {
    cl::Buffer buffer;  ///< Null for an input that no kernel reads.
    DataType type;
    Shape shape;
  };
  struct BoundKernel {
    cl::Kernel kernel;
    size_t items;
    size_t group_size;
    std::string schedule;
  };

  static void enqueue(const cl::CommandQueue& queue, const BoundKernel& kernel,
                      cl::Event* event = nullptr);

  cl::CommandQueue queue_;
  Context& context_;
  std::vector<cl::Buffer> pool_;
  std::vector<std::shared_ptr<cl::Buffer>> constants_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  std::vector<BoundKernel> kernels_;
};

}  // namespace ocellus::opencl
