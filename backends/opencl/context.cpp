#include "backends/opencl/context.h"

#include <mutex>

#include "graph/fail.h"
#include "graph/log.h"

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

}  // namespace

Context::Context(const SessionOptions& options)
    : device_(choose_device(options.device)),
      context_(context_for(device_.handle)),
      queue_(create<cl::CommandQueue>("create a queue", *context_, device_.handle,
                                      cl_command_queue_properties{0})),
      build_options_(build_options_for(device_.handle)),
      cache_(options.cache_dir) {
  log_info(fmt::format("using {} ({}, driver {})", device_.info.name, device_.info.platform,
                       device_.info.driver));
}

cl::CommandQueue Context::make_profiling_queue() const {
  return create<cl::CommandQueue>("create a queue", *context_, device_.handle,
                                  cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
}

cl::Buffer Context::allocate(int64_t bytes) {
  ++counters_.device_allocations;
  return create<cl::Buffer>(fmt::format("allocate {} bytes", bytes), *context_,
                            cl_mem_flags{CL_MEM_READ_WRITE},
                            static_cast<size_t>(std::max<int64_t>(bytes, 1)), nullptr);
}

std::shared_ptr<cl::Buffer> Context::upload_constant(Bytes contents) {
  const Hash key = hash_bytes(contents);
  if (auto shared = constants_[key].lock()) return shared;
  auto buffer = std::make_shared<cl::Buffer>(allocate(std::ssize(contents)));
  check(queue_.enqueueWriteBuffer(*buffer, CL_TRUE, 0, contents.size(), contents.data()),
        "upload weights");
  constants_[key] = buffer;
  return buffer;
}

Hash Context::key_of(const std::string& source) const {
  const cl::Platform platform(device_.handle.getInfo<CL_DEVICE_PLATFORM>());
  return hash_bytes(bytes_of(fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{}", platform.getInfo<CL_PLATFORM_VERSION>(), device_.info.name,
      device_.handle.getInfo<CL_DEVICE_VERSION>(), device_.info.driver, build_options_, source)));
}

std::optional<BuiltProgram> Context::load_program(const std::string& source) {
  const Hash key = key_of(source);
  const cl::Program::Binaries binaries = {cache_.find(key)};
  if (binaries[0].empty()) return std::nullopt;
  cl_int status = CL_SUCCESS;
  const cl::Program program(*context_, {device_.handle}, binaries, nullptr, &status);
  if (status != CL_SUCCESS || program.build(build_options_.c_str()) != CL_SUCCESS) {
    log_warning("the driver refused a cached program, which will be rebuilt");
    return std::nullopt;
  }
  ++counters_.programs_loaded;
  return BuiltProgram{program, key};
}

BuiltProgram Context::compile_program(const std::string& source) {
  log_debug(source);
  const auto program = create<cl::Program>("create a program", *context_, source, false);
  const cl_int status = program.build(build_options_.c_str());
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail(ErrorCode::Device, "the OpenCL compiler of {} refused the kernels:\n{}", device_.info.name,
         program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_.handle).substr(0, 2000));
  }
  check(status, "build the kernels");
  ++counters_.programs_compiled;
  return {program, key_of(source), true};
}

void Context::cache_program(const BuiltProgram& program) const {
  if (!cache_.is_enabled()) return;
  const auto binaries = program.handle.getInfo<CL_PROGRAM_BINARIES>();
  if (binaries.size() != 1 || binaries[0].empty()) return;
  cache_.store(program.key, std::as_bytes(std::span(binaries[0])));
}

}  // namespace ocellus::opencl
