#include "backends/opencl/driver/context.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "backends/driver_life.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

std::string build_options_for(const cl::Device& device) {
  // -w, as some drivers print their warnings on the process's standard error.
  std::string options = "-cl-std=CL1.2 -w";
  if ((device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  return options;
}

/// The sessions on one device share its context while any of them lives. On a GPU each further one
/// would take its own memory and time to create, and the driver would run them in turns.
std::shared_ptr<cl::Context> context_for(const cl::Device& device) {
  static std::mutex mutex;
  // Never destroyed, so that a Session in a static can still use it at exit.
  static auto& open = *new std::map<cl_device_id, std::weak_ptr<cl::Context>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<cl::Context> context = open[device()].lock();
  if (!context) {
    context = std::make_shared<cl::Context>(
        create<cl::Context>("open the device", device, nullptr, nullptr, nullptr));
    open[device()] = context;
  }
  return context;
}

/// A low priority takes two extensions, as OpenCL 1.2 itself has no list of a queue's properties.
cl::CommandQueue make_main_queue(const cl::Context& context, const Device& device, bool gives_way) {
  const auto create_with_properties =
      reinterpret_cast<decltype(&clCreateCommandQueueWithPropertiesKHR)>(
          gives_way && device.has_extension("cl_khr_priority_hints")
              ? clGetExtensionFunctionAddressForPlatform(platform_of(device.handle)(),
                                                         "clCreateCommandQueueWithPropertiesKHR")
              : nullptr);
  if (create_with_properties == nullptr) {
    if (gives_way) log_info("the driver offers no queue of low priority");
    return create<cl::CommandQueue>("create a queue", context, device.handle,
                                    cl_command_queue_properties{0});
  }
  const std::array<cl_queue_properties_khr, 3> properties = {CL_QUEUE_PRIORITY_KHR,
                                                             CL_QUEUE_PRIORITY_LOW_KHR, 0};
  cl_int status = CL_SUCCESS;
  cl::CommandQueue queue(
      create_with_properties(context(), device.handle(), properties.data(), &status));
  check(status, "create a queue");
  return queue;
}

}  // namespace

Context::Context(const SessionOptions& options)
    : Context(options.queue ? device_of(options.queue->handle) : choose_device(options.device),
              options, {}) {
  is_in_job_ = false;
  // An application's context may have other devices, between which a driver moves its buffers.
  works_in_host_memory_ = shares_memory_ && !has_foreign_queue_ &&
                          quirks_of(device_.info).launches.uses_host_memory && probe_host_memory();
}

/// Twice, since a driver with a copy of its own would make that at the first use.
bool Context::probe_host_memory() const {
  std::array<std::byte, 4> bytes{};
  const cl::Buffer from = wrap({&bytes[1], 1}, CL_MEM_READ_ONLY);
  const cl::Buffer to = wrap({&bytes[3], 1}, CL_MEM_READ_WRITE);
  return std::ranges::all_of(std::array{std::byte{1}, std::byte{2}}, [&](std::byte value) {
    bytes[1] = value;
    return queue_.enqueueCopyBuffer(from, to, 0, 0, 1) == CL_SUCCESS &&
           queue_.finish() == CL_SUCCESS && bytes[3] == value;
  });
}

Context::Context(Device device, const SessionOptions& options,
                 std::filesystem::path assembler_folder)
    : device_(std::move(device)),
      context_(options.queue ? std::make_shared<cl::Context>(
                                   options.queue->handle.getInfo<CL_QUEUE_CONTEXT>())
                             : context_for(device_.handle)),
      has_foreign_queue_(options.queue != nullptr),
      // The schedule of discrete GPUs brings their way of transferring, so a CPU can test both.
      shares_memory_(device_.handle.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_TRUE &&
                     options.schedule != Schedule::Gpu),
      queue_(options.queue ? options.queue->handle
                           : make_main_queue(*context_, device_, options.max_launch_ms > 0)),
      schedule_(options.schedule),
      max_launch_ms_(options.max_launch_ms),
      build_options_(build_options_for(device_.handle)),
      cache_(options.cache_dir, options.cache_limit_bytes),
      assembler_folder_(std::move(assembler_folder)) {
  if (quirks_of(device_.info).launches.confuses_kernel_forms) launch_order_.emplace();
  log_info(fmt::format("using {} ({}, driver {})", device_.info.name, device_.info.platform,
                       device_.info.driver));
}

cl::CommandQueue Context::make_profiling_queue() const {
  if (!device_.has_clock())
    fail(ErrorCode::Unsupported, "the driver of {} cannot time a kernel", device_.info.name);
  return create<cl::CommandQueue>("create a queue", *context_, device_.handle,
                                  cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
}

const cl::CommandQueue& Context::side_queue(cl::CommandQueue& queue) {
  if (has_foreign_queue_ || shares_memory_) return queue_;
  if (queue() == nullptr) {
    queue = create<cl::CommandQueue>("create a queue", *context_, device_.handle,
                                     cl_command_queue_properties{0});
  }
  return queue;
}

void Context::launch(const cl::CommandQueue& queue, const cl::Kernel& kernel,
                     const LaunchGrid& grid, cl::Event* event) const {
  if (launch_order_) return launch_order_->enqueue(queue, kernel, grid, event);
  enqueue_kernel(queue, kernel, grid, event);
}

void Context::drain() const {
  for (const cl::CommandQueue* queue : {&upload_queue_, &queue_, &download_queue_}) {
    if ((*queue)() != nullptr) queue->finish();
  }
}

SessionCounters Context::counters() const {
  SessionCounters all = counters_;
  all.waits = waits_;
  return all;
}

cl::Buffer Context::allocate(int64_t bytes, cl_mem_flags flags) {
  ++counters_.device_allocations;
  // So the memory is taken now, where a failure can be reported, and not at a launch.
  if (device_.info.kind == DeviceKind::Cpu) flags |= CL_MEM_ALLOC_HOST_PTR;
  return create<cl::Buffer>(fmt::format("allocate {} bytes", bytes), *context_,
                            CL_MEM_READ_WRITE | flags,
                            static_cast<size_t>(std::max<int64_t>(bytes, 1)), nullptr);
}

cl::Buffer Context::wrap(Bytes memory, cl_mem_flags access) const {
  return create<cl::Buffer>("lend memory to the device", *context_, access | CL_MEM_USE_HOST_PTR,
                            memory.size(),
                            static_cast<void*>(const_cast<std::byte*>(memory.data())));
}

cl::Image1DBuffer Context::view_as_image(const cl::Buffer& buffer, DataType type) const {
  const cl::ImageFormat format(CL_RGBA, type == DataType::F16 ? CL_HALF_FLOAT : CL_FLOAT);
  return create<cl::Image1DBuffer>("create an image", *context_, cl_mem_flags{CL_MEM_READ_ONLY},
                                   format, buffer.getInfo<CL_MEM_SIZE>() / (4 * size_of(type)),
                                   buffer);
}

std::byte* Context::map(const cl::Buffer& buffer, int64_t bytes, cl_map_flags flags) const {
  cl_int status = CL_SUCCESS;
  void* memory = queue_.enqueueMapBuffer(buffer, CL_TRUE, flags, 0, std::max<int64_t>(bytes, 1),
                                         nullptr, nullptr, &status);
  check(status, "map a buffer");
  return static_cast<std::byte*>(memory);
}

DeviceTensor Context::allocate_tensor(DataType type, const Shape& shape) {
  auto memory = std::make_shared<BufferMemory>();
  memory->row_bytes = element_count(shape) * size_of(type);
  memory->place.buffer = allocate(static_cast<int64_t>(memory->row_bytes));
  memory->context = (*context_)();
  return DeviceMemory::tensor(type, shape, std::move(memory));
}

const BufferMemory& Context::memory_of(const DeviceTensor& tensor) const {
  const auto* memory = dynamic_cast<const BufferMemory*>(&DeviceMemory::of(tensor));
  if (memory == nullptr || memory->context != (*context_)()) {
    fail(ErrorCode::InvalidInput,
         "a cl_mem belongs to another OpenCL context: give the session a queue of that context, "
         "in SessionOptions::queue");
  }
  return *memory;
}

std::shared_ptr<std::byte> Context::allocate_pinned(size_t bytes) {
  struct Mapping {
    cl::Buffer buffer;
    cl::CommandQueue queue;
  };
  const auto size = static_cast<int64_t>(bytes);
  auto mapping = std::make_unique<Mapping>(Mapping{allocate(size, CL_MEM_ALLOC_HOST_PTR), queue_});
  std::byte* memory = map(mapping->buffer, size, CL_MAP_READ | CL_MAP_WRITE);
  std::shared_ptr<std::byte> owner(memory, [held = mapping.release()](std::byte* mapped) {
    if (is_driver_gone()) return;
    held->queue.enqueueUnmapMemObject(held->buffer, mapped);
    held->queue.finish();
    delete held;
  });
  std::erase_if(pinned_, [](const Pinned& block) { return block.owner.expired(); });
  pinned_.push_back({owner, {memory, bytes}});
  return owner;
}

bool Context::is_pinned(Bytes memory) const {
  return std::ranges::any_of(pinned_, [&](const Pinned& block) {
    return !block.owner.expired() && std::less_equal()(block.bytes.data(), memory.data()) &&
           std::less_equal()(memory.data() + memory.size(),
                             block.bytes.data() + block.bytes.size());
  });
}

Hash Context::key_of(const std::string& text) const {
  const cl::Platform platform = platform_of(device_.handle);
  return hash_bytes(bytes_of(fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{}", platform.getInfo<CL_PLATFORM_VERSION>(), device_.info.name,
      device_.handle.getInfo<CL_DEVICE_VERSION>(), device_.info.driver, build_options_, text)));
}

void Context::run_jobs(const Task& task, std::span<const std::string> inputs,
                       const JobDone& on_done) {
  if (inputs.empty()) return;
  struct InJob {
    Context& context;
    SessionCounters earlier = context.counters();

    ~InJob() {
      context.is_in_job_ = false;
      context.counters_ = earlier;
      context.waits_ = earlier.waits;
    }
  };
  for (const size_t position : run_in_processes(job_setting(), task, inputs, on_done)) {
    safe_point();
    const InJob in_job{*this};
    is_in_job_ = true;
    on_done(position, task.run(*this, inputs[position]));
  }
}

}  // namespace ocellus::opencl
