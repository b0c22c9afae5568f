#include "backends/opencl/executor.h"

#include "graph/fail.h"
#include "graph/primitives/evaluate.h"

namespace ocellus::opencl {

Executor::Executor(Context& context, const Plan& plan, const GeneratedProgram& generated,
                   const cl::Program& program)
    : queue_(context.queue()), context_(context) {
  const std::vector<TensorSlot>& tensors = plan.program.tensors;
  for (const int64_t bytes : plan.pool.buffers) pool_.push_back(context.allocate(bytes));
  std::map<TensorId, cl::Buffer> own_buffers;
  const auto make_slot = [&](TensorId id) {
    own_buffers[id] = context.allocate(tensors[id].bytes());
    return Slot{own_buffers[id], tensors[id].type, tensors[id].shape};
  };
  const Uses uses(plan.program);
  for (const TensorId id : plan.program.inputs)
    inputs_.push_back(uses.readers[id].empty() ? Slot{} : make_slot(id));
  for (const TensorId id : plan.program.outputs) outputs_.push_back(make_slot(id));

  const TensorLookup constant = constants_of(plan.program);
  const auto upload = [&](const Tensor& data) {
    return *constants_.emplace_back(context.upload_constant(data.bytes()));
  };
  const auto locate = [&](const Argument& argument) -> std::pair<cl::Buffer, int64_t> {
    if (const auto* packed = std::get_if<PackedConstant>(&argument)) {
      return {upload(tabulate(packed->type, packed->shape, packed->value, constant)), 0};
    }
    const TensorId id = std::get<TensorId>(argument);
    if (tensors[id].role == Role::Intermediate) {
      return {pool_[plan.pool.placements[id].buffer], plan.pool.placements[id].offset};
    }
    if (!own_buffers.contains(id)) own_buffers[id] = upload(constant(id));
    return {own_buffers[id], 0};
  };

  for (const Launch& launch : generated.launches) {
    auto kernel = create<cl::Kernel>("create a kernel", program, launch.name.c_str());
    cl_uint position = 0;
    for (const Argument& argument : launch.kernel.arguments) {
      const auto [buffer, offset] = locate(argument);
      check(kernel.setArg(position++, buffer), "set an argument");
      check(kernel.setArg(position++, static_cast<cl_uint>(offset / kPoolAlignment)),
            "set an argument");
    }
    kernels_.push_back({kernel,
                        static_cast<size_t>(launch.kernel.groups * launch.kernel.group_size),
                        static_cast<size_t>(launch.kernel.group_size), launch.kernel.schedule});
  }
}

void Executor::enqueue(const cl::CommandQueue& queue, const BoundKernel& kernel, cl::Event* event) {
  check(queue.enqueueNDRangeKernel(kernel.kernel, cl::NullRange, kernel.items, kernel.group_size,
                                   nullptr, event),
        "launch a kernel");
}

std::vector<Tensor> Executor::run(const std::vector<TensorView>& inputs,
                                  const std::vector<HeldOutput>& held, size_t wanted) {
  std::vector<Tensor> results;
  try {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Bytes bytes = inputs[i].bytes();
      if (inputs_[i].buffer() == nullptr) continue;
      check(queue_.enqueueWriteBuffer(inputs_[i].buffer, CL_FALSE, 0, bytes.size(), bytes.data()),
            "upload an input");
    }
    for (size_t i = 0; i < held.size(); ++i) {
      const Slot& to = inputs_[inputs.size() + i];
      if (to.buffer() == nullptr) continue;
      const Slot& from = static_cast<const Executor*>(held[i].owner)->outputs_[held[i].position];
      check(queue_.enqueueCopyBuffer(from.buffer, to.buffer, 0, 0,
                                     element_count(to.shape) * size_of(to.type)),
            "copy a tensor");
    }
    for (const BoundKernel& kernel : kernels_) enqueue(queue_, kernel);
    for (const Slot& output : std::span(outputs_).first(wanted)) {
      const NewTensor result = allocate(output.type, output.shape);
      results.push_back(result.tensor);
      if (result.tensor.size() == 0) continue;
      check(queue_.enqueueReadBuffer(output.buffer, CL_FALSE, 0, result.tensor.bytes().size(),
                                     result.data),
            "download an output");
    }
  } catch (...) {
    queue_.finish();  // Transfers in flight still use the inputs and the results.
    throw;
  }
  check(queue_.finish(), "finish a run");
  return results;
}

void Executor::run_resident() {
  for (const BoundKernel& kernel : kernels_) enqueue(queue_, kernel);
  check(queue_.finish(), "finish a run");
}

std::vector<double> Executor::time_kernels() {
  const cl::CommandQueue queue = context_.make_profiling_queue();
  std::vector<cl::Event> events(kernels_.size());
  for (size_t i = 0; i < kernels_.size(); ++i) enqueue(queue, kernels_[i], &events[i]);
  check(queue.finish(), "finish a run");
  std::vector<double> times;
  for (const cl::Event& event : events) {
    const cl_ulong nanoseconds = event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                 event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    times.push_back(static_cast<double>(nanoseconds) * 1e-6);
  }
  return times;
}

std::vector<std::string> Executor::schedules() const {
  std::vector<std::string> texts;
  for (const BoundKernel& kernel : kernels_) texts.push_back(kernel.schedule);
  return texts;
}

void Executor::warm_up(const std::function<void(const CompileProgress&)>& on_progress) {
  for (const Slot& input : inputs_) {
    if (input.buffer() == nullptr) continue;
    const std::vector<std::byte> zeros(input.buffer.getInfo<CL_MEM_SIZE>());
    check(queue_.enqueueWriteBuffer(input.buffer, CL_TRUE, 0, zeros.size(), zeros.data()),
          "clear an input");
  }
  for (size_t i = 0; i < kernels_.size(); ++i) {
    if (on_progress) on_progress({i, kernels_.size()});
    enqueue(queue_, kernels_[i]);
    check(queue_.finish(), "run a kernel");
  }
}

}  // namespace ocellus::opencl
